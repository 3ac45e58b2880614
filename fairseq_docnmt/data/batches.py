"""Examples to the tensors that one model takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fairseq_docnmt.data.examples import ContextUse, Example
from fairseq_docnmt.data.languages import EOS, PAD

_LONE_END = np.array([EOS])
_NOTHING = np.array([], dtype=np.int64)


@dataclass(frozen=True)
class BatchFormat:
    context: ContextUse = ContextUse()
    max_source: int = 1024
    max_target: int = 1024
    source_break: int = -1
    target_break: int = -1
    left_pad_source: bool = True
    left_pad_target: bool = False
    pad_to_multiple: int = 1

    def collate(self, examples: Sequence[Example]) -> dict[str, Any]:
        """fairseq's translation batch, plus `neighbours` to predict and a `context_mask` over earlier output."""
        pairs = [(example.alone() if example.hides_context else example, example) for example in examples]
        # Recurrent models need the longest sentence first.
        examples, with_neighbours = zip(*sorted(pairs, key=lambda pair: -len(self.source(pair[0]))), strict=True)
        net_input = self.encoder_input(examples)
        batch: dict[str, Any] = {
            "id": torch.tensor([example.index for example in examples]),
            "nsentences": len(examples),
            "ntokens": int(net_input["src_lengths"].sum()),
            "net_input": net_input,
            "target": None,
        }
        if examples[0].target is not None:
            net_input["prev_output_tokens"], batch["target"], context_mask = self.decoder_tokens(examples)
            batch["ntokens"] = int(batch["target"].ne(PAD).sum())
            if self.context.concat_target:
                batch["context_mask"], batch["context_ntokens"] = context_mask, int(context_mask.sum())
        for name in self.context.predicts:
            # A missing neighbour is all padding, so its term is masked.
            sentences = [_or(example.neighbour(name), _NOTHING)[: self.max_target] for example in with_neighbours]
            net_input.setdefault("neighbour_inputs", {})[name] = self._pad([_shifted(ids) for ids in sentences])
            batch.setdefault("neighbours", {})[name] = self._pad(sentences)
        return batch

    def encoder_input(self, examples: Sequence[Example]) -> dict[str, Any]:
        def pad(sentences: list[np.ndarray]) -> torch.Tensor:
            return self._pad([ids[-self.max_source :] for ids in sentences], self.left_pad_source)

        sources = [self.source(example) for example in examples]
        inputs = {"src_tokens": pad(sources), "src_lengths": torch.tensor([len(ids) for ids in sources])}
        for name in self.context.reads:
            inputs[f"{name}_tokens"] = pad([_or(example.neighbour(name), _LONE_END) for example in examples])
        if count := self.context.reads_earlier:
            earlier = [[ids[:-1] for ids in example.source_before[-count:]] for example in examples]
            inputs["context_tokens"] = pad([np.concatenate([*parts, _LONE_END]) for parts in earlier])
        return inputs

    def decoder_tokens(self, examples: Sequence[Example]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The decoder's input, what it should write, and which of that is earlier output. Each is (batch, time)."""
        prefixes = [self.prefix(example) for example in examples]
        targets = [
            np.concatenate([prefix, _or(e.target, _NOTHING)]) for prefix, e in zip(prefixes, examples, strict=True)
        ]
        marks = [
            np.where(np.arange(len(ids)) < len(prefix), -1, 0) for prefix, ids in zip(prefixes, targets, strict=True)
        ]
        left = self.left_pad_target
        return self._pad([_shifted(ids) for ids in targets], left), self._pad(targets, left), self._pad(marks, left) < 0

    def source(self, example: Example) -> np.ndarray:
        if not self.context.concat_source:
            return example.source
        room = self.max_source - len(example.source)
        earlier = _concatenated(example.source_before, self.context.concat_source, self.source_break, room)
        return np.concatenate([earlier, example.source])

    def prefix(self, example: Example) -> np.ndarray:
        """Earlier output, which the decoder reads before it writes. It takes at most half of the positions."""
        room = min(self.max_target // 2, self.max_target - len(_or(example.target, _NOTHING)))
        return _concatenated(example.target_before, self.context.concat_target, self.target_break, room)

    def _pad(self, rows: list[np.ndarray], left: bool = False) -> torch.Tensor:
        width = -(-max(1, *map(len, rows)) // self.pad_to_multiple) * self.pad_to_multiple
        padded = np.full((len(rows), width), PAD, dtype=np.int64)
        for row, ids in zip(padded, rows, strict=True):
            start = width - len(ids) if left else 0
            row[start : start + len(ids)] = ids
        return torch.from_numpy(padded)


def _or(ids: np.ndarray | None, default: np.ndarray) -> np.ndarray:
    return default if ids is None else ids


def _shifted(ids: np.ndarray) -> np.ndarray:
    return np.concatenate([_LONE_END, ids[:-1]])


def _concatenated(earlier: list[np.ndarray], count: int, separator: int, room: int) -> np.ndarray:
    """The last `count` sentences, each ended by the break symbol, less the oldest ones that do not fit."""
    kept = earlier[-count:] if count else []
    while kept and sum(map(len, kept)) > room:
        kept = kept[1:]
    return np.concatenate([_NOTHING, *(np.append(ids[:-1], separator) for ids in kept)])
