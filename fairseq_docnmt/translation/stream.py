"""Passages on their way through a model, in order, with the context that each leaves for the next."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import starmap

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.text.chunks import chunked
from fairseq_docnmt.text.passage import Passage, PassageBuilder
from fairseq_docnmt.text.typography import Typography
from fairseq_docnmt.translation.attempts import Sentence
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.history import History
from fairseq_docnmt.translation.joining import join
from fairseq_docnmt.translation.loop import Loop
from fairseq_docnmt.translation.progress import Progress
from fairseq_docnmt.translation.results import TranslatedPassage, Translation, log_findings
from fairseq_docnmt.translation.sentences import protected, sentences_of

logger = logging.getLogger(__name__)

CHUNK_LINES = 5000
"""So many lines are read, sorted by length and translated together. Memory does not grow beyond them."""

Segmented = tuple[Passage, list[Sentence]]


class Stream:
    """One run of input, such as a file or a conversation. With `splits`, passages are cut into sentences."""

    def __init__(
        self,
        decoder: Decoder,
        handling: Handling,
        splits: bool,
        progress: Progress | None = None,
        existing_translations: Iterable[str] = (),
    ) -> None:
        self.decoder, self.handling, self.splits, self.progress = decoder, handling, splits, progress
        self.history = History(decoder.context)
        self.typography = Typography(handling.target.language, existing_translations)
        self.document = self.position = 0
        self._kept_window: Counter[bool] = Counter()

    def review_lines(self, rows: Iterable[Row], has_paused: Callable[[], bool] | None = None) -> Iterator[Translation]:
        """Yield one result for each row, whose first text is the source."""
        passages = starmap(line_passage, enumerate(rows, 1))
        for chunk in self.translate_chunks(passages, has_paused):
            log_findings(each.passage for each in chunk)
            yield from (each.result(self.handling.nbest) for each in chunk)

    def translate_chunks(
        self, passages: Iterable[Passage], has_paused: Callable[[], bool] | None = None
    ) -> Iterator[list[TranslatedPassage]]:
        """Translate a chunk at a time, or what has come when `has_paused` says that no more is coming soon."""
        waiting: list[Segmented] = []
        for chunk in chunked(passages, CHUNK_LINES, has_paused):
            waiting += map(self.read, chunk)
            ready = self._count_ready(waiting)
            yield self.translate(waiting[:ready])
            del waiting[:ready]
        yield self.translate(waiting)
        if self._kept_window:
            had, fell_back = self._kept_window.total(), self._kept_window[False]
            outcome = f"{fell_back} of them fell back to their own translation"
            logger.info(f"{had} sentences had context in the window; {outcome}")

    def read(self, passage: Passage) -> Segmented:
        """Protect the next passage's spans, and cut it into sentences."""
        self.document += passage.opens_document
        passage = protected(passage, self.handling)
        place = self.document, self.position
        passage, sentences = sentences_of(passage, self.handling, self.splits, self.decoder.max_source, *place)
        self.history.add_sources(sentences)
        self.position += len(sentences)
        return passage, sentences

    def translate(self, segmented: Sequence[Segmented]) -> list[TranslatedPassage]:
        sentences = [sentence for _, own in segmented for sentence in own]
        with self.progress.chunk(len(segmented), sentences) if self.progress else nullcontext():
            return self._translate(segmented, sentences)

    def _translate(self, segmented: Sequence[Segmented], sentences: list[Sentence]) -> list[TranslatedPassage]:
        found = dict(zip(sentences, Loop(self.decoder, self.handling).run(sentences, self.history), strict=True))
        for best, *_ in found.values():
            if not best.halves and (self.decoder.has_window(best.attempt.example) or not best.attempt.uses_context):
                self._kept_window[best.attempt.uses_context] += 1
        if sentences:
            self.history.forget_before(sentences[-1].position + 1)
        self.typography.learn_apostrophe(best.text for best, *_ in found.values())
        by_passage = ((passage, [found[sentence] for sentence in own]) for passage, own in segmented)
        return [join(passage, candidates, self.handling, self.typography) for passage, candidates in by_passage]

    def _count_ready(self, waiting: Sequence[Segmented]) -> int:
        """For a model that reads the next sentence, the last one of an open document must wait for it."""
        if self.decoder.context.reads_next:
            for place, (_, sentences) in reversed(list(enumerate(waiting))):
                if sentences and sentences[-1].document == self.document:
                    return place
        return len(waiting)


def line_passage(number: int, row: Row) -> Passage:
    return PassageBuilder(number).add_text(row.texts[0]).build(opens_document=row.opens_document or row.is_separator)
