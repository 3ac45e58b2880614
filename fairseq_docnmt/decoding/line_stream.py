"""Lines of raw text on their way through a model, with the context that each leaves for the next."""

import logging
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.language_names import language_code
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import UNK, named_characters
from fairseq_docnmt.decoding.ensemble import Ensemble
from fairseq_docnmt.search.documents import DocumentStream
from fairseq_docnmt.search.generator import DocumentGenerator
from fairseq_docnmt.text.long_lines import split_long_line

logger = logging.getLogger(__name__)

_PIECE_TOKENS = 100
"""Models have seen few sentences that are longer, whatever their positions allow."""
_LINES_NAMED = 10


@dataclass
class Line:
    number: int
    examples: list[Example]
    """One, but none for a blank line and several for one that had to be split."""


class LineStream:
    def __init__(self, ensemble: Ensemble, generator: DocumentGenerator, keep_tokenized: bool) -> None:
        self.ensemble, self.generator, self.keep_tokenized = ensemble, generator, keep_tokenized
        self.earlier: deque[Example] = deque(maxlen=ensemble.depth)
        """The last sentences of the open document."""
        self.documents = DocumentStream(generator)
        self.fell_back: Counter[bool] = Counter()
        """Of the sentences that had context in a window, how many took their own translation, and how many not."""

    def read(self, chunk: list[tuple[int, Row]]) -> Iterator[Line]:
        """Numbered rows, each with the context that those before it give."""
        earlier = self.earlier
        encoded = self.ensemble.languages.source.encode([row.texts[0] for _, row in chunk])
        for (number, row), ids in zip(chunk, encoded, strict=True):
            if row.opens_document or row.is_separator:
                earlier.clear()
            side = self.ensemble.languages.source
            if side.can_grow and UNK in ids:
                logger.warning(
                    f"line {number}: the model cannot read {named_characters(side.unreadable(row.texts[:1]))}"
                )
            examples = []
            for part in self._parts(number, row.texts[0], ids):
                examples.append(Example(part, source_before=[example.source for example in earlier]))
                if earlier:
                    earlier[-1].source_after = part
                earlier.append(examples[-1])
            yield Line(number, examples)

    def translate(self, lines: list[Line]) -> Iterator[str]:
        examples = [example for line in lines for example in line.examples]
        for index, example in enumerate(examples):
            example.index = index
        best = [hypotheses[0] for hypotheses in self.documents.translate(examples)]
        self.fell_back.update(hypothesis["fell_back"] for hypothesis in best if "fell_back" in hypothesis)
        for line in lines:
            for example in line.examples:
                example.target = best[example.index]["tokens"].cpu().numpy()
                if pieces := best[example.index].get("pieces"):
                    logger.warning(f"line {line.number} {self.generator.note_on_pieces(pieces)}")
        cut = [str(line.number) for line in lines if any(best[example.index]["is_cut"] for example in line.examples)]
        if cut:
            named = ", ".join(cut[:_LINES_NAMED]) + (
                f" and {len(cut) - _LINES_NAMED} more" if cut[_LINES_NAMED:] else ""
            )
            logger.warning(f"the output reached the length limit, and may be cut short, in line {named}; see --max-len")
        return map(self._text, lines)

    def _parts(self, number: int, text: str, ids: np.ndarray) -> list[np.ndarray]:
        if len(ids) <= self.ensemble.max_source:
            return [ids] if text else []
        encode, limit = self.ensemble.languages.source.encode, min(self.ensemble.max_source, _PIECE_TOKENS)
        pieces = encode(split_long_line(text, lambda piece: len(encode([piece])[0]) <= limit))
        logger.warning(
            f"line {number} has {len(ids)} tokens, more than the model's {self.ensemble.max_source}, so it is translated "
            f"in {len(pieces)} pieces"
        )
        return pieces

    def _text(self, line: Line) -> str:
        side, keep_tokenized = self.ensemble.languages.output, self.keep_tokenized
        outputs = [example.target.tolist() for example in line.examples if example.target is not None]
        space = "" if language_code(side.language) in ("zh", "ja") and not keep_tokenized else " "
        return space.join(filter(None, (side.decode(ids, keep_tokenized=keep_tokenized) for ids in outputs)))
