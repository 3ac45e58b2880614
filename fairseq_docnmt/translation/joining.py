"""A passage's translation, joined from the chosen candidates of its sentences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.markup.light_markup import without_new_signs
from fairseq_docnmt.markup.messages import as_written, in_own_syntax, with_safe_apostrophes
from fairseq_docnmt.markup.placement import TagsDoNotFit, place_tags
from fairseq_docnmt.markup.segmentation import gap_in
from fairseq_docnmt.memory.exact import Query, inner_span
from fairseq_docnmt.memory.keys import key_of, words_in
from fairseq_docnmt.memory.selection import similarity
from fairseq_docnmt.text.passage import MARK, Passage
from fairseq_docnmt.text.typography import Typography
from fairseq_docnmt.text.words import legible
from fairseq_docnmt.translation.alphabet import unreadable
from fairseq_docnmt.translation.attempts import Candidate, Sentence
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.repairs import repaired
from fairseq_docnmt.translation.results import Alternative, MemoryMatch, Origin, TranslatedPassage

_EMPTY = Finding("empty-output", "the output is empty, so the source is kept", Severity.FATAL)
_NO_ROOM = Finding(
    "tags-do-not-fit", "the tags do not fit the translation, so the sentence is left as it was", Severity.FATAL
)


class _Begun(NamedTuple):
    """A translation of a passage's first sentences."""

    text: str = ""
    log_prob: float = 0.0
    tokens: int = 0

    @property
    def score(self) -> float:
        return self.log_prob / max(1, self.tokens)

    def followed_by(self, gap: str, candidate: Candidate) -> "_Begun":
        log_prob = self.log_prob + float(candidate.log_probs.sum())
        return _Begun(self.text + gap + candidate.text, log_prob, self.tokens + len(candidate.tokens))


def join(
    passage: Passage, by_sentence: Sequence[Sequence[Candidate]], handling: Handling, typography: Typography
) -> TranslatedPassage:
    """Repair each sentence's best candidates, give them their tags, and join them. All between sentences stays."""
    beam, findings, done, wanted = [_Begun()], list[Finding](), 0, handling.nbest or 1
    origins = set[Origin]()
    for candidates in by_sentence:
        distinct: dict[str, Candidate] = {}
        for candidate in candidates:
            distinct.setdefault(candidate.text, candidate)
        finished = [_finished(each, handling, typography) for each in list(distinct.values())[:wanted]]
        findings += [finding for finding in finished[0].findings if finding.severity is not Severity.DOUBT]
        origins.add(
            "memory" if finished[0].sentence.is_recalled else "copied" if finished[0].count(Severity.FATAL) else "model"
        )
        start, end = finished[0].sentence.span
        gap = gap_in(handling.target.language, passage.text[done:start]) if done else passage.text[:start]
        best, *others = (begun.followed_by(gap, candidate) for begun in beam for candidate in finished)
        beam, done = [best, *sorted(others, key=lambda begun: -begun.score)][:wanted], end
    alternatives = [
        Alternative(in_own_syntax(begun.text + passage.text[done:], passage), begun.score) for begun in beam
    ]
    translation = alternatives[0].translation
    chosen = [candidates[0].sentence for candidates in by_sentence]
    rare = handling.alphabet.spelled_in_bytes(legible(passage.text)) if handling.guards and "model" in origins else []
    if lost := [character for character in rare if character not in translation]:
        findings.append(unreadable(lost))
    findings = [_with_names(finding, passage) for finding in findings]
    translated = replace(as_written(passage).with_findings(*findings), translation=translation)
    origin: Origin = "model" if len(origins) > 1 else next(iter(origins), "copied")
    return TranslatedPassage(translated, alternatives, len(by_sentence), origin, _match(passage, chosen))


def _with_names(finding: Finding, passage: Passage) -> Finding:
    """A message may quote words of the sentence, and its reader knows no marks."""
    return replace(finding, message=MARK.sub(lambda mark: passage.marks[mark[0]].name or "…", finding.message))


def _match(passage: Passage, sentences: Sequence[Sentence]) -> MemoryMatch | None:
    entries = [sentence.recalled.entry for sentence in sentences if sentence.recalled]
    if not entries:
        return None
    source, translation = " ".join(entry.source for entry in entries), " ".join(entry.target for entry in entries)
    if all(sentence.is_recalled for sentence in sentences):
        return MemoryMatch(source, translation, 1.0)
    own = words_in(Query(passage, inner_span(passage)).key)
    return MemoryMatch(source, translation, round(similarity(own, words_in(key_of(source))), 3))


def _finished(candidate: Candidate, handling: Handling, typography: Typography) -> Candidate:
    if candidate.sentence.is_recalled:
        return candidate
    candidate = repaired(candidate, handling)
    sentence, text, marked = candidate.sentence, candidate.cased_text, candidate.sentence.as_written
    if not (text or handling.bare):
        return replace(candidate, text=marked, findings=(_EMPTY,))
    if candidate.count(Severity.FATAL):
        return replace(candidate, text=marked, findings=_kept_for(candidate.findings))
    if text == sentence.source:
        return replace(candidate, text=marked)
    passage = sentence.tags.passage
    if not handling.bare:
        text = typography.applied(without_new_signs(text, marked, passage), sentence.source)
    try:
        text = place_tags(sentence.tags, text, handling.word_scorer)
    except TagsDoNotFit:
        return replace(candidate, text=marked, findings=(*candidate.findings, _NO_ROOM))
    return replace(candidate, text=text if handling.bare else with_safe_apostrophes(text, passage))


def _kept_for(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Say why the source is kept. The other findings were about a text that nobody sees."""
    fatal = (finding for finding in findings if finding.severity is Severity.FATAL)
    return tuple(replace(each, message=f"{each.message} in every attempt, so the source is kept") for each in fatal)
