"""Raw documents in, raw translations out."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from fairseq_docnmt.checkpoints.checkpoint import Source, read_checkpoints
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.chunks import chunked_as_they_come
from fairseq_docnmt.corpus.lines import normalize
from fairseq_docnmt.decoding.conversation import Conversation
from fairseq_docnmt.decoding.ensemble import Ensemble
from fairseq_docnmt.decoding.line_stream import Line, LineStream
from fairseq_docnmt.decoding.options import DecodingKeywords, DecodingOptions
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.generator import USUAL_LIMITS, DocumentGenerator

logger = logging.getLogger(__name__)

WINDOW_LINES = 5000
"""Lines that are read, sorted by length and translated together. Memory does not grow beyond them."""


class Translator:
    """`Translator.load("A.pt").translate([["One sentence.", "The next."], ["Another document."]])`"""

    def __init__(self, ensemble: Ensemble, options: DecodingOptions | None = None) -> None:
        self.options = options or DecodingOptions()
        self.ensemble = ensemble = ensemble.with_window(self.options.context_window)
        max_len = self.options.max_len
        limits: dict[str, Any] = {"max_len_b": max_len} if max_len else USUAL_LIMITS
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

    def translate_rows(
        self, rows: Iterable[Row], window: int = WINDOW_LINES, *, has_paused: Callable[[], bool] | None = None
    ) -> Iterator[str]:
        """One line for each row, in order, as a stream. It reads `window` rows at a time, or until `has_paused()`."""
        stream = self._stream()
        waiting: list[Line] = []
        for chunk in chunked_as_they_come(enumerate(rows, 1), window, has_paused or (lambda: False)):
            waiting += stream.read(chunk)
            # The last sentence may yet gain a next one.
            must_wait = self.ensemble.context.reads_next and stream.earlier
            ready = len(waiting) - (_lines_from_last_sentence(waiting) if must_wait else 0)
            yield from stream.translate(waiting[:ready])
            del waiting[:ready]
        yield from stream.translate(waiting)
        if stream.fell_back:
            logger.info(
                f"{stream.fell_back.total()} sentences had context in the window; {stream.fell_back[True]} of them "
                "fell back to their own translation"
            )

    def conversation(self) -> Conversation:
        """A new document, to translate a sentence at a time."""
        return Conversation(self._stream())

    def _stream(self) -> LineStream:
        return LineStream(self.ensemble, self.generator, self.options.keep_tokenized)


def _lines_from_last_sentence(lines: list[Line]) -> int:
    return next((count for count, line in enumerate(reversed(lines), 1) if line.examples), 0)
