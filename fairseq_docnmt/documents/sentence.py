"""One sentence's way through a model: what it is given, which output is taken, and how that is mended.

The search itself is never constrained. A sentence whose output lacks a protected span or a term is tried again in other
words, and what is still missing then is put where the model's alignment says that it belongs.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from fairseq_docnmt.documents.alignment import WordScorer, best_cut, best_run, evidence
from fairseq_docnmt.documents.glossary import Glossary, Occurrence
from fairseq_docnmt.documents.guards import doubts_about
from fairseq_docnmt.documents.passage import MARK, Passage
from fairseq_docnmt.documents.placement import Layout, NoRoom
from fairseq_docnmt.documents.stand_ins import TRIES, StandIns
from fairseq_docnmt.documents.words import Span, word_spans
from fairseq_docnmt.text.lines import normalize

_BROKEN = "\ufffd"
_SENTENCE_START = re.compile(r"(?:^|[.!?…]\s)\W*\w|\bi\b(?!\.)")
_SHORTEST_IN_CAPITALS = 4
"""A single word with fewer letters is taken for an acronym."""


@dataclass(frozen=True)
class Handling:
    """How text is treated on its way to and from a model."""

    languages: tuple[str, str]
    bare: bool = False
    guards: bool = True
    glossary: Glossary | None = None
    alternatives: int = 1
    scorer: WordScorer | None = None
    split_long: Callable[[str], list[str]] | None = None
    """Gives the pieces of a sentence that the model cannot take whole."""


class Output(NamedTuple):
    text: str
    log_probability: float
    tokens: int
    hypothesis: object = None


@dataclass
class Candidate:
    output: Output
    text: str
    stand_ins: StandIns | None = None
    span_faults: int = 0
    missing_terms: int = 0
    warnings: list[str] = field(default_factory=list)


class Sentence:
    def __init__(self, marked: str, passage: Passage, handling: Handling) -> None:
        self.marked, self.passage, self.handling = marked, passage, handling
        self.layout = Layout(marked, passage)
        self.source = normalize(self.layout.text)
        self.is_in_capitals = not handling.bare and _is_in_capitals(self.source)
        self.text = _SENTENCE_START.sub(_upper, self.source.lower()) if self.is_in_capitals else self.source
        self.terms = handling.glossary.find(self.text, self.is_in_capitals) if handling.glossary else []
        self.candidates: list[Candidate] = []
        """Best first."""
        self._family, self._gives_terms = 0, False
        self._stand_ins: StandIns | None = None
        self.wording: str | None = self._wording()
        """What the model is to translate next. None once no other wording could do better."""

    def _wording(self) -> str:
        text = self.text
        for (start, end), _, wanted in reversed(self.terms if self._gives_terms else []):
            text = text[:start] + wanted + text[end:]  # Models copy words that are in the target language already.
        if self.handling.bare and not MARK.search(text):
            return text
        self._stand_ins = StandIns(text, self.passage, self._family)
        return self._stand_ins.hide(text)

    def take(self, outputs: Iterable[Output]) -> None:
        """The model's translations of `wording`, best first. Only as many are read as are needed."""
        faultless = 0
        for candidate in map(self._judged, outputs):
            self.candidates.append(candidate)
            faultless += not (candidate.span_faults or candidate.missing_terms)
            if faultless == self.handling.alternatives:
                break
        self.candidates.sort(key=lambda candidate: (candidate.span_faults, candidate.missing_terms))
        best, tried = self.candidates[0], (self._family, self._gives_terms)
        if best.span_faults and MARK.search(self.text):
            self._family = min(self._family + 1, TRIES - 1)
        self._gives_terms |= bool(best.missing_terms)
        self.wording = None if tried == (self._family, self._gives_terms) else self._wording()

    def _judged(self, output: Output) -> Candidate:
        candidate, stand_ins = Candidate(output, output.text, self._stand_ins), self._stand_ins
        if stand_ins:
            candidate.text, removed = stand_ins.restore(output.text)
            is_misordered = stand_ins.in_order(candidate.text) != candidate.text
            candidate.span_faults = removed + len(stand_ins.missing(candidate.text)) + is_misordered
            candidate.warnings += ["a placeholder that the model doubled or made up was removed"] * bool(removed)
        if self.handling.glossary and self.terms:
            candidate.missing_terms = len(self.handling.glossary.check(self.terms, candidate.text)[0])
        return candidate

    def results(self) -> list[Candidate]:
        """The best few, each mended and with the sentence's marks."""
        distinct = {candidate.text: None for candidate in self.candidates}
        chosen = (next(c for c in self.candidates if c.text == text) for text in distinct)
        return [self._finished(candidate) for candidate in list(islice(chosen, self.handling.alternatives))]

    def _finished(self, candidate: Candidate) -> Candidate:
        text, warnings = candidate.text, list(candidate.warnings)
        if _BROKEN in text and _BROKEN not in self.source and not self.handling.bare:
            text = normalize(text.replace(_BROKEN, ""))
            warnings.append("the model wrote a broken character, which was removed")
        if candidate.span_faults and candidate.stand_ins:
            text = self._with_spans(text, candidate.stand_ins, warnings)
        if candidate.missing_terms and self.handling.glossary:
            text = self._with_terms(text, self.handling.glossary, warnings)
        text = text.upper() if self.is_in_capitals else text
        if self.handling.guards:
            warnings += doubts_about(self.source, text, self.handling.languages)
        if not (text or self.handling.bare):
            return Candidate(candidate.output, self.marked, warnings=["the output is empty, so the source is kept"])
        try:
            marked = self.marked if text == self.source else self.layout.place(text, self.handling.scorer)
        except NoRoom:
            marked = self.marked
            warnings.append("the tags do not fit the translation, so the sentence is left as it was")
        return Candidate(candidate.output, marked, warnings=warnings)

    def _with_spans(self, text: str, stand_ins: StandIns, warnings: list[str]) -> str:
        for run in stand_ins.missing(text):
            words = word_spans(text)
            (weights,) = evidence(self.text, [(0, self.text.index(run))], text, self.handling.scorer)
            cuts = [place for place, (start, _) in enumerate(words) if start == 0 or text[start - 1] == " "]
            place = best_cut(weights, [*cuts, len(words)])
            at = words[place][0] if place < len(words) else words[-1][1] if words else len(text)
            text = f"{text[:at]}{run} {text[at:]}" if place < len(words) else f"{text[:at]} {run}{text[at:]}".lstrip()
            name = MARK.sub(lambda mark: self.passage[mark[0]].name or "a code", run)
            warnings.append(f"the model dropped {name}, which was put back; check its place")
        if (ordered := stand_ins.in_order(text)) != text:
            warnings.append("placeholders without numbers must keep their order, which may not suit the translation")
        return ordered

    def _with_terms(self, text: str, glossary: Glossary, warnings: list[str]) -> str:
        for _ in self.terms:
            missing, kept = glossary.check(self.terms, text)
            if not missing:
                break
            start, end = self._place_of(missing[0], text, kept)
            text = text[:start] + " " * (0 < start == end) + missing[0].wanted + text[end:]
            warnings.append(f"the term `{missing[0].wanted}` was put in by alignment; check the words around it")
        return text

    def _place_of(self, term: Occurrence, text: str, kept: list[Span]) -> Span:
        """The model's own rendering of a term, or the end of the sentence if no word is free."""
        words = word_spans(text)
        free = [
            place
            for place, (start, _) in enumerate(words)
            if not MARK.match(text, start) and not any(first <= start < last for first, last in kept)
        ]
        if not free:
            return (words[-1][1],) * 2 if words else (len(text), len(text))
        (weights,) = evidence(self.text, [term.span], text, self.handling.scorer)
        _, (first, last) = best_run(weights, free, len(word_spans(term.wanted)) + 1)
        return words[first][0], words[last - 1][1]


def _is_in_capitals(text: str) -> bool:
    if not text.isupper():
        return False
    words = re.findall(r"[^\W\d_]+", text)
    has_only_cased_letters = all(letter.isupper() for word in words for letter in word)
    return has_only_cased_letters and max(map(len, words), default=0) >= (
        _SHORTEST_IN_CAPITALS if len(words) == 1 else 2
    )


def _upper(found: re.Match[str]) -> str:
    return found[0].upper()
