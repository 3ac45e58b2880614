"""How text is treated on its way to and from a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fairseq_docnmt.data.languages import Side
from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.markup.alignment import WordScorer
from fairseq_docnmt.markup.glossary import Glossary, Occurrence
from fairseq_docnmt.markup.stand_ins import StandIns
from fairseq_docnmt.text.passage import MARK, Passage
from fairseq_docnmt.translation.alphabet import Alphabet
from fairseq_docnmt.translation.attempts import Candidate, Wording

_INVENTED = Finding("invented-span", "a placeholder that the model doubled or made up was removed", Severity.MAJOR)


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

    def encode(self, text: str, passage: Passage, family: int = 0, terms: Sequence[Occurrence] = ()) -> Wording:
        """Word a sentence with one family of stand-ins for its marks, and with these terms already translated."""
        for (start, end), _, wanted in reversed(terms):
            text = text[:start] + wanted + text[end:]
        stand_ins = None
        if MARK.search(text) or not self.bare:
            stand_ins = StandIns(text, passage, family)
            text = stand_ins.hide(text)
        return Wording(self.source.encode([text])[0], text, stand_ins, family, tuple(terms))

    def with_text(self, candidate: Candidate) -> Candidate:
        """Turn a candidate's tokens into text, and its stand-ins back into marks."""
        text = self.target.decode(candidate.tokens.tolist(), keep_tokenized=self.keep_tokenized)
        stand_ins, removed = candidate.attempt.wording.stand_ins, 0
        if stand_ins:
            text, removed = stand_ins.restore(text)
        return replace(candidate, text=text, findings=(_INVENTED,) * removed)
