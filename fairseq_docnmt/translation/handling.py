"""How text is treated on its way to and from a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from fairseq_docnmt.data.examples import Tokens
from fairseq_docnmt.data.languages import Side
from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.markup.alignment import WordScorer
from fairseq_docnmt.markup.glossary import Glossary
from fairseq_docnmt.markup.stand_ins import StandIns
from fairseq_docnmt.text.passage import MARK, Passage
from fairseq_docnmt.translation.alphabet import Alphabet
from fairseq_docnmt.translation.attempts import Candidate, Changes, Wording
from fairseq_docnmt.translation.rewording import as_one_sentence, restored, reworded

_INVENTED = Finding("invented-span", "a placeholder that the model doubled or made up was removed", Severity.MAJOR)
_UNCHANGED = Changes()
_REMEMBERED_SCORES = 4096


@dataclass(frozen=True)
class Handling:
    """A translator's settings for text, and the way from a sentence's text to token ids and back."""

    source: Side
    target: Side
    bare: bool = False
    guards: bool = True
    keep_tokenized: bool = False
    glossary: Glossary | None = None
    nbest: int | None = None
    word_scorer: WordScorer | None = None

    @property
    def languages(self) -> tuple[str, str]:
        return self.source.language, self.target.language

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.source)

    def scores(self, sources: Sequence[str], prefixes: Sequence[str]) -> list[list[float]] | None:
        """Serve as a `WordScorer` that remembers, since each round of the loop asks again about the leader."""
        return self._remembering_scorer(tuple(sources), tuple(prefixes))

    @cached_property
    def _remembering_scorer(self) -> WordScorer:
        return lru_cache(_REMEMBERED_SCORES)(self.word_scorer or (lambda *_: None))

    @property
    def mends(self) -> bool:
        """Whether the guards' findings lead to further attempts, or are only reported."""
        return self.guards and not self.bare

    def encode(self, text: str, passage: Passage, changes: Changes = _UNCHANGED) -> Wording:
        """Word a sentence with these changes, and with stand-ins for its marks."""
        text, stand_ins = reworded(text, changes), None
        if MARK.search(text) or not self.bare:
            stand_ins = StandIns(text, passage, changes.family)
            text = stand_ins.hide(text)
        return Wording(self.source.encode([text])[0], text, stand_ins, changes)

    def reword(self, candidate: Candidate, **changes: Any) -> Wording:
        """Return a candidate's wording with further `Changes`."""
        sentence = candidate.sentence
        return self.encode(sentence.text, sentence.tags.passage, replace(candidate.attempt.wording.changes, **changes))

    def tokens(self, text: str) -> Tokens:
        """Return the target's tokens for a piece of text, without EOS."""
        return tuple(self.target.encode([text])[0][:-1].tolist())

    def with_text(self, candidate: Candidate) -> Candidate:
        """Turn a candidate's tokens into text, its stand-ins back into marks, and undo its wording's changes."""
        wording, text, removed = candidate.attempt.wording, self._decoded(candidate), 0
        if wording.stand_ins:
            text, removed = wording.stand_ins.restore(text)
        text = restored(text, candidate.sentence.text, wording.changes)
        return replace(candidate, text=text, findings=(_INVENTED,) * removed)

    def _decoded(self, candidate: Candidate) -> str:
        if self.bare or not candidate.halves:
            return self.target.decode(candidate.tokens.tolist(), keep_tokenized=self.keep_tokenized)
        sources = [self.source.decode(piece.attempt.wording.ids.tolist()) for piece in candidate.pieces]
        outputs = [self.target.decode(piece.tokens.tolist()) for piece in candidate.pieces]
        return as_one_sentence(sources, outputs, self.target.language)
