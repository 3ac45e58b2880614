"""Examples to the tensors that one model takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import EOS, PAD
from fairseq_docnmt.data.layouts import Concatenation, Window
from fairseq_docnmt.specification.context import SOURCE, TARGET, ContextUse, Neighbours, TokenBudget

Sample = dict[str, Any]
"""A batch, as fairseq passes it around."""
EVERY_SENTENCE, CURRENT_SENTENCE = 0, 1
"""In a window, each token is marked with its sentence. The framing belongs to all; earlier ones count on from 2."""
_NOTHING = np.array([], dtype=np.int64)


class DecoderTokens(NamedTuple):
    """Each is (batch, time)."""

    inputs: Tensor
    targets: Tensor
    """Padding where the next token is forced, by the framing or by a window."""
    is_context: Tensor
    """Which of the targets are earlier output."""
    sentences: Tensor | None
    """In a window, the sentence that each place writes."""


@dataclass(frozen=True)
class BatchFormat:
    """A model's specification in token ids."""

    context: ContextUse = ContextUse()
    budget: TokenBudget = TokenBudget()
    source_start: tuple[int, ...] = ()
    source_end: tuple[int, ...] = (EOS,)
    decoder_start: tuple[int, ...] = (EOS,)
    never_written: tuple[int, ...] = ()
    source_break: int = -1
    target_break: int = -1
    left_pad_source: bool = True
    left_pad_target: bool = False
    pad_to_multiple: int = 1
    window_is_untrained: bool = False
    """Whether the window was given on loading, to a model that was trained on single sentences."""

    @cached_property
    def layout(self) -> Window | Concatenation:
        if self.context.window:
            return Window(self.context.window)
        context = self.context
        return Concatenation(context.concat_source, context.concat_target, self.source_break, self.target_break)

    @cached_property
    def unframed(self) -> "BatchFormat":
        """Source and target are the sentences alone, as fairseq-generate prints them."""
        context = ContextUse(reads=self.context.reads, reads_earlier=self.context.reads_earlier)
        no_framing: dict[str, Any] = {"source_start": (), "source_end": (EOS,), "decoder_start": (EOS,)}
        return replace(self, context=context, never_written=(), **no_framing)

    @cached_property
    def when_translating(self) -> "BatchFormat":
        return replace(self, context=self.context.when_translating)

    def collate(self, examples: Sequence[Example]) -> Sample:
        """fairseq's translation batch, plus `neighbours` to predict and a `context_mask` over earlier output."""
        pairs = [(example.alone() if example.hides_context else example, example) for example in examples]
        # Recurrent models need the longest sentence first.
        examples, with_neighbours = zip(*sorted(pairs, key=lambda pair: -len(self.source(pair[0]))), strict=True)
        net_input: dict[str, Any] = self.encoder_input(examples)
        batch: Sample = {
            "id": torch.tensor([example.index for example in examples]),
            "nsentences": len(examples),
            "ntokens": int(net_input["src_lengths"].sum()),
            "net_input": net_input,
            "target": None,
        }
        if examples[0].target is not None:
            net_input["prev_output_tokens"], batch["target"], is_context, sentences = self.decoder_tokens(examples)
            batch["ntokens"] = int(batch["target"].ne(PAD).sum())
            if sentences is not None:
                net_input["target_sentences"] = sentences
            if self.context.concat_target:
                batch["context_mask"], batch["context_ntokens"] = is_context, int(is_context.sum())
        for name, span in self.context.predicted_spans.items():
            # A missing neighbour is all padding, so its term is masked.
            wanted = [_ids(*example.sentences(span))[: self.budget.target] for example in with_neighbours]
            net_input.setdefault("neighbour_inputs", {})[name] = self._pad([_ids([EOS], s[:-1]) for s in wanted])
            batch.setdefault("neighbours", {})[name] = self._pad(wanted)
        return batch

    def encoder_input(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        sources = [self.source(example) for example in examples]
        inputs = {"src_tokens": self._pad(sources, self.left_pad_source)}
        inputs["src_lengths"] = torch.tensor([len(ids) for ids in sources])
        if self.context.window:
            inputs["source_sentences"] = self._pad(list(map(self._source_sentences, examples)), self.left_pad_source)
        for keyword, span in self.context.encoder_spans.items():
            # One EOS ends the whole span, so a missing neighbour is that token alone.
            joined = [_ids(*(ids[:-1] for ids in example.sentences(span)), [EOS]) for example in examples]
            inputs[keyword] = self._pad([ids[-self.budget.source :] for ids in joined], self.left_pad_source)
        return inputs

    def decoder_tokens(self, examples: Sequence[Example]) -> DecoderTokens:
        inputs, targets, marks = [], [], []
        forced = [PAD] * (len(self.decoder_start) - 1)
        for example in examples:
            earlier, target = self.prefix(example), _NOTHING if example.target is None else example.target
            inputs.append(_ids(self.decoder_start, earlier, target[:-1]))
            targets.append(_ids(forced, self.layout.targets_for(earlier), target))
            marks.append(_ids(forced, np.full(len(earlier), -1), np.zeros_like(target)))
        left = self.left_pad_target and not self.context.window
        sentences = self.target_sentences(examples) if self.context.window else None
        return DecoderTokens(self._pad(inputs, left), self._pad(targets, left), self._pad(marks, left) < 0, sentences)

    def target_sentences(self, examples: Sequence[Example]) -> Tensor:
        """(batch, time): for each place of the decoder's input, the sentence of the token that it writes."""
        rows = []
        for example in examples:
            current = np.full(max(example.target_length, 1), CURRENT_SENTENCE)
            written = _ids(_marks(self.earlier_sentences(example, TARGET)), current)
            rows.append(_ids(written[:1].repeat(len(self.decoder_start) - 1), written))
        return self._pad(rows)

    def source(self, example: Example) -> np.ndarray:
        """All that the encoder reads in its main input."""
        earlier = self._earlier(example, SOURCE)
        return _ids(self.source_start, earlier, example.source[-self.budget.source : -1], self.source_end)

    def prefix(self, example: Example) -> np.ndarray:
        """Earlier output, which the decoder reads before it writes."""
        return self._earlier(example, TARGET)

    def has_window(self, example: Example) -> bool:
        """Whether a window holds any earlier sentence of this example."""
        return bool(self.context.window and self.earlier_sentences(example, TARGET))

    def earlier_sentences(self, example: Example, side: str) -> list[np.ndarray]:
        """Return the sentences of one side that fit before the current one, oldest first."""
        if not self.context.needed_to_translate:
            return []
        sources = [len(example.source), *map(len, reversed(example.source_before))]
        targets = [example.target_length, *map(len, reversed(example.target_before))]
        kept = self.layout.fit(sources, targets, self.budget)[side == TARGET]
        return example.sentences(Neighbours(side, int(kept.sentences)))

    def _earlier(self, example: Example, side: str) -> np.ndarray:
        ending = self.layout.separator(side)
        return _ids(*(_ids(ids[:-1], ending) for ids in self.earlier_sentences(example, side)))

    def _source_sentences(self, example: Example) -> np.ndarray:
        start, end = ([EVERY_SENTENCE] * len(frame) for frame in (self.source_start, self.source_end))
        current = np.full_like(example.source[-self.budget.source : -1], CURRENT_SENTENCE)
        return _ids(start, _marks(self.earlier_sentences(example, SOURCE)), current, end)

    def _pad(self, rows: list[np.ndarray], left: bool = False) -> Tensor:
        width = -(-max(1, *map(len, rows)) // self.pad_to_multiple) * self.pad_to_multiple
        padded = np.full((len(rows), width), PAD, dtype=np.int64)
        for row, ids in zip(padded, rows, strict=True):
            start = width - len(ids) if left else 0
            row[start : start + len(ids)] = ids
        return torch.from_numpy(padded)


def _marks(earlier: list[np.ndarray]) -> np.ndarray:
    return np.repeat(CURRENT_SENTENCE + np.arange(len(earlier), 0, -1), [len(ids) - 1 for ids in earlier])


def _ids(*parts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([_NOTHING, *parts], dtype=np.int64, casting="unsafe")
