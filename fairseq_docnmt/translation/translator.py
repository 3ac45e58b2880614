"""Raw documents in, raw translations out."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from fairseq_docnmt.checkpoints.checkpoint import Source, read_checkpoints
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.documents.glossary import Glossary
from fairseq_docnmt.documents.passage import Passage
from fairseq_docnmt.documents.sentence import Handling
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.generator import USUAL_LIMITS, DocumentGenerator
from fairseq_docnmt.text.chunks import chunked_as_they_come
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.translation.conversation import Conversation
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.line_stream import Line, LineStream, log_warnings
from fairseq_docnmt.translation.options import DecodingKeywords, DecodingOptions
from fairseq_docnmt.translation.results import Translation
from fairseq_docnmt.translation.word_scores import word_log_probs

logger = logging.getLogger(__name__)

WINDOW_LINES = 5000
"""Lines that are read, sorted by length and translated together. Memory does not grow beyond them."""


class Translator:
    """`Translator.load("A.pt").translate([["One sentence.", "The next."], ["Another document."]])`"""

    def __init__(self, ensemble: Ensemble, options: DecodingOptions | None = None) -> None:
        self.options = options or DecodingOptions()
        self.ensemble = ensemble
        terms, (source, target) = self.options.glossary, (ensemble.languages.source, ensemble.languages.output)
        self._glossary = None if terms is None else Glossary.load(terms, source.language, target.language)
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
        return cls(
            Ensemble.load(checkpoints, data=data, cpu=cpu, dtype=dtype, context_window=decoding.context_window),
            decoding,
        )

    @classmethod
    def _for_measuring(
        cls, models: Source | Sequence[Source], options: DecodingOptions | None, **loading: Any
    ) -> "Translator":
        options = (options or DecodingOptions()).for_measuring()
        return cls(Ensemble.load(models, context_window=options.context_window, **loading), options)

    def translate(self, documents: Iterable[Sequence[str]]) -> list[list[str]]:
        """Each document is a list of sentences, and so is its translation. A blank sentence stays blank."""
        return [[line.translation for line in document] for document in self.review(documents)]

    def review(self, documents: Iterable[Sequence[str]]) -> list[list[Translation]]:
        """`translate`, with each sentence's score, warnings and alternatives."""
        documents = [documents] if isinstance(documents, str) else list(documents)
        if any(isinstance(document, str) for document in documents):
            raise UserError('Give a list of documents, each a list of sentences: translate([["One.", "Two."]]).')
        rows = (Row((normalize(line),), index == 0) for document in documents for index, line in enumerate(document))
        lines = iter(list(self.review_rows(rows)))
        return [[next(lines) for _ in document] for document in documents]

    def translate_rows(
        self, rows: Iterable[Row], window: int = WINDOW_LINES, *, has_paused: Callable[[], bool] | None = None
    ) -> Iterator[str]:
        """One line for each row, in order, as a stream. It reads `window` rows at a time, or until `has_paused()`."""
        return (line.translation for line in self.review_rows(rows, window, has_paused=has_paused))

    def review_rows(
        self, rows: Iterable[Row], window: int = WINDOW_LINES, *, has_paused: Callable[[], bool] | None = None
    ) -> Iterator[Translation]:
        stream = self._stream()
        chunks = chunked_as_they_come(enumerate(rows, 1), window, has_paused or (lambda: False))
        for lines in self._translated(stream, map(stream.read, chunks)):
            log_warnings([line.text.passage for line in lines])
            yield from (line.result(self.options.nbest) for line in lines)

    def _translate_passages(self, passages: Sequence[Passage]) -> Iterator[Line]:
        """For `translate_file`: the passages of a whole file, as one document."""
        stream = self._stream()
        chunks = (passages[start : start + WINDOW_LINES] for start in range(0, len(passages), WINDOW_LINES))
        read = (stream.read_passages(chunk, [False] * len(chunk), True) for chunk in chunks)
        return (line for lines in self._translated(stream, read) for line in lines)

    def _translated(self, stream: LineStream, chunks: Iterable[Iterable[Line]]) -> Iterator[list[Line]]:
        waiting: list[Line] = []
        for chunk in chunks:
            waiting += chunk
            # The last sentence may yet gain a next one.
            must_wait = self.ensemble.context.reads_next and stream.earlier
            ready = len(waiting) - (_lines_from_last_sentence(waiting) if must_wait else 0)
            stream.translate(waiting[:ready])
            yield waiting[:ready]
            del waiting[:ready]
        stream.translate(waiting)
        yield waiting
        if stream.fell_back:
            logger.info(
                f"{stream.fell_back.total()} sentences had context in the window; {stream.fell_back[True]} of them "
                "fell back to their own translation"
            )

    def conversation(self) -> Conversation:
        """A new document, to translate a sentence at a time."""
        return Conversation(self._stream())

    def _stream(self) -> LineStream:
        options, languages = self.options, self.ensemble.languages
        is_tokenized = options.keep_tokenized or languages.source.pipeline is None
        handling = Handling(
            (languages.source.language, languages.output.language),
            bare=options.bare or is_tokenized,
            guards=not (options.no_guards or is_tokenized),
            glossary=self._glossary,
            alternatives=options.nbest or 1,
            scorer=partial(word_log_probs, self.ensemble),
        )
        return LineStream(self.ensemble, self.generator, options, handling)


def _lines_from_last_sentence(lines: list[Line]) -> int:
    return next((count for count, line in enumerate(reversed(lines), 1) if line.examples), 0)
