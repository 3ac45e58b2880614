"""Raw documents in, raw translations out."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Unpack

from fairseq_docnmt.checkpoints.checkpoint import Source, read_checkpoints
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.chunks import chunked
from fairseq_docnmt.corpus.language_names import language_code
from fairseq_docnmt.corpus.lines import normalize
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import UNK, named_characters
from fairseq_docnmt.decoding.ensemble import Ensemble
from fairseq_docnmt.decoding.options import DecodingKeywords, DecodingOptions
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.documents import DocumentStream
from fairseq_docnmt.search.generator import DocumentGenerator
from fairseq_docnmt.text.long_lines import split_long_line

logger = logging.getLogger(__name__)

WINDOW_LINES = 5000
"""Lines that are read, sorted by length and translated together. Memory does not grow beyond them."""
_PIECE_TOKENS = 100
"""Models have seen few sentences that are longer, whatever their positions allow."""
_LINES_NAMED = 10


@dataclass
class _Line:
    number: int
    examples: list[Example]
    """One, but none for a blank line and several for one that had to be split."""


class Translator:
    """`Translator.load("A.pt").translate([["One sentence.", "The next."], ["Another document."]])`"""

    def __init__(self, ensemble: Ensemble, options: DecodingOptions | None = None) -> None:
        self.ensemble, self.options = ensemble, options or DecodingOptions()
        max_len = self.options.max_len
        limits: dict[str, Any] = (
            {"max_len_b": max_len} if max_len else {"max_len_a": 2, "max_len_b": 10, "least_limit": 200}
        )
        self.generator = DocumentGenerator(
            ensemble.models,
            ensemble.languages.output.dictionary,
            beam_size=self.options.beam,
            len_penalty=self.options.lenpen,
            batch_size=self.options.batch_size,
            stock=self.options.stock_generator,
            int8=self.options.int8,
            cuda_graphs=self.options.cuda_graphs,
            **limits,
        )

    @classmethod
    def load(
        cls,
        *paths: Source | Sequence[Source],
        data: str | Path | None = None,
        cpu: bool = False,
        dtype: str = "float32",
        **options: Unpack[DecodingKeywords],
    ) -> "Translator":
        """Several checkpoints make an ensemble. `options` are the fields of `DecodingOptions`."""
        decoding = DecodingOptions(**options)
        checkpoints = [checkpoint for entry in paths for checkpoint in read_checkpoints(entry)]
        return cls(Ensemble.load(checkpoints, data=data, cpu=cpu, dtype=dtype), decoding)

    def translate(self, documents: Iterable[Sequence[str]]) -> list[list[str]]:
        """Each document is a list of sentences, and so is its translation. A blank sentence stays blank."""
        documents = [documents] if isinstance(documents, str) else list(documents)
        if any(isinstance(document, str) for document in documents):
            raise UserError('Give a list of documents, each a list of sentences: translate([["One.", "Two."]]).')
        rows = (Row((normalize(line),), index == 0) for document in documents for index, line in enumerate(document))
        lines = self.translate_rows(rows)
        return [[next(lines) for _ in document] for document in documents]

    def translate_rows(self, rows: Iterable[Row], window: int = WINDOW_LINES) -> Iterator[str]:
        """One line for each row, in order, as a stream."""
        earlier: deque[Example] = deque(maxlen=self.ensemble.depth)
        waiting: list[_Line] = []
        stream = DocumentStream(self.generator)
        for chunk in chunked(enumerate(rows, 1), window):
            waiting += self._lines(chunk, earlier)
            # The last sentence may yet gain a next one.
            must_wait = self.ensemble.context.reads_next and earlier
            ready = len(waiting) - (_lines_from_last_sentence(waiting) if must_wait else 0)
            yield from self._translate_lines(waiting[:ready], stream)
            del waiting[:ready]
        yield from self._translate_lines(waiting, stream)

    def _lines(self, chunk: list[tuple[int, Row]], earlier: deque[Example]) -> Iterator[_Line]:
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
            yield _Line(number, examples)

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

    def _translate_lines(self, lines: list[_Line], stream: DocumentStream) -> Iterator[str]:
        examples = [example for line in lines for example in line.examples]
        for index, example in enumerate(examples):
            example.index = index
        best = [hypotheses[0] for hypotheses in stream.translate(examples)]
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

    def _text(self, line: _Line) -> str:
        side, keep_tokenized = self.ensemble.languages.output, self.options.keep_tokenized
        outputs = [example.target.tolist() for example in line.examples if example.target is not None]
        space = "" if language_code(side.language) in ("zh", "ja") and not keep_tokenized else " "
        return space.join(filter(None, (side.decode(ids, keep_tokenized=keep_tokenized) for ids in outputs)))


def _lines_from_last_sentence(lines: list[_Line]) -> int:
    return next((count for count, line in enumerate(reversed(lines), 1) if line.examples), 0)
