"""Passages on their way through a model, in order, with the context that each leaves for the next."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import starmap

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.memory.memory import Memory
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.text.chunks import chunked
from fairseq_docnmt.text.passage import Passage, PassageBuilder
from fairseq_docnmt.text.typography import Typography
from fairseq_docnmt.text.words import sentence_spans
from fairseq_docnmt.translation.attempts import Sentence
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.history import History
from fairseq_docnmt.translation.joining import join
from fairseq_docnmt.translation.loop import Loop
from fairseq_docnmt.translation.progress import Progress
from fairseq_docnmt.translation.recall import Recall, Segmented, as_candidate
from fairseq_docnmt.translation.results import TranslatedPassage, Translation, log_findings
from fairseq_docnmt.translation.sentences import for_the_model, protected, sentences_of

logger = logging.getLogger(__name__)

CHUNK_LINES = 5000
"""So many lines are read, sorted by length and translated together. Memory does not grow beyond them."""


class Stream:
    """One run of input, such as a file or a conversation. With `splits`, passages are cut into sentences."""

    def __init__(
        self,
        decoder: Decoder,
        handling: Handling,
        splits: bool,
        progress: Progress | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.decoder, self.handling, self.splits, self.progress = decoder, handling, splits, progress
        self.history = History(decoder.context)
        self.recall = None if memory is None else Recall(memory, handling)
        self.typography = Typography(handling.target.language, memory.sampled_translations() if memory else ())
        self.document = self.position = 0
        self._kept_window: Counter[bool] = Counter()

    def review_lines(
        self, rows: Iterable[Row], has_paused: Callable[[], bool] | None = None, *, is_quiet: bool = False
    ) -> Iterator[Translation]:
        """Yield one result for each row, whose first text is the source. Findings are logged, unless `is_quiet`."""
        passages = starmap(line_passage, enumerate(rows, 1))
        for chunk in self.translate_chunks(passages, has_paused):
            if not is_quiet:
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
        passage = self._prepared(passage)
        place = self.document, self.position
        passage, sentences = sentences_of(passage, self.handling, self.splits, self.decoder.max_source, *place)
        self.history.add_sources(sentences)
        self.position += len(sentences)
        return passage, sentences

    def translate(self, segmented: Sequence[Segmented]) -> list[TranslatedPassage]:
        segmented = self.recall.consulted(segmented) if self.recall else segmented
        sentences = [sentence for _, own in segmented for sentence in own if not sentence.is_recalled]
        with self.progress.chunk(len(segmented), sentences) if self.progress else nullcontext():
            return self._translate(segmented, sentences)

    def follow(self, sentences: Sequence[Sentence], translation: str) -> bool:
        """Make a given translation of these sentences their context, if it has as many. Returns whether it has."""
        target = self.handling.target
        spans = sentence_spans(translation, target.language) if len(sentences) > 1 else [(0, len(translation))]
        if len(spans) == len(sentences):
            for sentence, ids in zip(sentences, target.encode([translation[a:b] for a, b in spans]), strict=True):
                self.history.add_output(sentence, ids)
        return len(spans) == len(sentences)

    def _prepared(self, passage: Passage) -> Passage:
        """A message that the memory has as it is written is not rewritten, so that it gets the translator's own syntax."""
        prepared = for_the_model(passage, self.handling)
        if prepared.rewriting and self.recall and self.recall.memory:
            as_written = protected(passage, self.handling)
            if self.recall.has_whole(as_written):
                return as_written
        return prepared

    def _translate(self, segmented: Sequence[Segmented], sentences: list[Sentence]) -> list[TranslatedPassage]:
        recalled = {}
        for passage, own in segmented:
            for sentence in own:
                if self.recall and sentence.recalled and sentence.is_recalled:
                    recalled[sentence] = [as_candidate(sentence, passage, self.handling)]
                    self.follow(
                        sentence.stands_for or [sentence], self.recall.memory.encoder.worded(sentence.recalled.entry)[1]
                    )
        found = dict(zip(sentences, Loop(self.decoder, self.handling).run(sentences, self.history), strict=True))
        for best, *_ in found.values():
            if not best.halves and (self.decoder.has_window(best.attempt.example) or not best.attempt.uses_context):
                self._kept_window[best.attempt.uses_context] += 1
        found |= recalled
        if found:
            self.history.forget_before(max(sentence.position for sentence in found) + 1)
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
