"""A passage as sentences, and their translations joined again."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fairseq_docnmt.documents.passage import MARK, Passage, Role
from fairseq_docnmt.documents.sentence import Handling, Sentence
from fairseq_docnmt.documents.words import Span, has_words, sentence_spans, trimmed
from fairseq_docnmt.text.language_names import language_code

_BETWEEN_BREAKS = re.compile(f"[^{Role.BREAK.value}]+")
_UNSEEN = {role.value for role in (Role.OPEN, Role.CLOSE, Role.POINT)}
_WITHOUT_SPACES = ("zh", "ja")


class Joined(NamedTuple):
    text: str
    """With the passage's marks."""
    log_probability: float
    tokens: int

    @property
    def score(self) -> float:
        return self.log_probability / max(1, self.tokens)


class Segmented:
    def __init__(self, passage: Passage, handling: Handling, splits_sentences: bool) -> None:
        self.passage, self.handling = passage, handling
        self.sentences: list[Sentence] = []
        self._gaps: list[str] = []
        """What lies before each sentence, and after the last. It stays as it is."""
        text, done = passage.text, 0
        for start, end in self._spans(splits_sentences):
            self._gaps.append(text[done:start])
            self.sentences.append(Sentence(text[start:end], passage, handling))
            done = end
        self._gaps.append(text[done:])

    def _spans(self, splits_sentences: bool) -> Iterator[Span]:
        text, shape = self.passage.text, self.passage.shape(self.passage.text)
        for part in _BETWEEN_BREAKS.finditer(shape):
            places: list[int] | range = range(*part.span())
            plain = text[part.start() : part.end()]
            if MARK.search(plain):
                places = [place for place in places if shape[place] not in _UNSEEN]
                plain = "".join(" " if shape[place] == Role.SPACE.value else text[place] for place in places)
            whole = [trimmed(plain, 0, len(plain))]
            for start, end in sentence_spans(plain, self.handling.languages[0]) if splits_sentences else whole:
                if has_words(plain[start:end]) or (self.handling.bare and not splits_sentences and start < end):
                    for first, last in self._pieces(plain, start, end):
                        yield self._with_own_tags(places[first], places[last - 1] + 1, shape)

    def _pieces(self, plain: str, start: int, end: int) -> Iterator[Span]:
        for piece in self.handling.split_long(plain[start:end]) if self.handling.split_long else [plain[start:end]]:
            first = plain.index(piece, start)
            start = first + len(piece)
            yield first, start

    def _with_own_tags(self, start: int, end: int, shape: str) -> Span:
        """A tag just outside a sentence belongs to it if its partner does."""
        text, inside = self.passage.text, set(MARK.findall(self.passage.text, start, end))
        if not self.passage.marks:
            return start, end
        for step in (-1, 1):
            place = start - 1 if step < 0 else end
            own = Role.OPEN.value if step < 0 else Role.CLOSE.value
            while 0 <= place < len(text) and (shape[place] in (own, Role.POINT.value) or shape[place].isspace()):
                if shape[place] == own and self.passage[text[place]].partner not in inside:
                    break
                if shape[place] == own:
                    start, end = min(start, place), max(end, place + 1)
                place += step
        return start, end

    def join(self) -> list[Joined]:
        """The best few translations, best first. The passage keeps the best, and its warnings."""
        beam = [Joined("", 0.0, 0)]
        for number, sentence in enumerate(self.sentences):
            results = sentence.results()
            self.passage.warnings += results[0].warnings
            gap = self._gap(number)
            best, *others = (
                Joined(
                    begun.text + gap + result.text,
                    begun.log_probability + result.output.log_probability,
                    begun.tokens + result.output.tokens,
                )
                for begun in beam
                for result in results
            )
            beam = [best, *sorted(others, key=lambda joined: -joined.score)][: self.handling.alternatives]
        beam = [joined._replace(text=joined.text + self._gaps[-1]) for joined in beam]
        self.passage.translation = beam[0].text
        return beam

    def _gap(self, number: int) -> str:
        """Chinese and Japanese put no space between sentences."""
        gap = self._gaps[number]
        if number == 0 or gap.strip():
            return gap
        return "" if language_code(self.handling.languages[1]) in _WITHOUT_SPACES else gap or " "
