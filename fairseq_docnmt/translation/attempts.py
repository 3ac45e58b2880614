"""What goes round the loop: a sentence, its context, each attempt to translate it, and the candidates that result."""

from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from fairseq_docnmt.data.examples import Example, Limits, Voters
from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.markup.glossary import Occurrence
from fairseq_docnmt.markup.phrases import Phrase
from fairseq_docnmt.markup.stand_ins import StandIns
from fairseq_docnmt.markup.tag_tree import TagTree
from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.search.flow import Hypothesis
from fairseq_docnmt.search.members import Rivals
from fairseq_docnmt.text.passage import Passage
from fairseq_docnmt.text.words import Span


@dataclass(frozen=True)
class Changes:
    """How a wording differs from its sentence."""

    family: int = 0
    """Which family of names the stand-ins are from."""
    terms: tuple[tuple[Span, str], ...] = ()
    """Ranges of the text, each with the words of the target language that take its place."""
    numbers: tuple[str, ...] = ()
    """Numbers that go by a name, which a model copies more surely."""
    lowered: tuple[Span, ...] = ()
    """Ranges that lose their capitals."""
    adds_stop: bool = False


@dataclass(frozen=True)
class Wording:
    """One way to put a sentence to the model. Two wordings are equal if their texts are."""

    ids: np.ndarray = field(compare=False)
    text: str = ""
    stand_ins: StandIns | None = field(default=None, compare=False)
    changes: Changes = field(default=Changes(), compare=False)


@dataclass(frozen=True)
class Recalled:
    """A sentence's best match in a memory."""

    entry: Entry
    text: str | None = None
    """For an exact match, its translation with the sentence's own marks."""


@dataclass(frozen=True, eq=False)
class Sentence:
    """A sentence to translate. One from a data folder has only token ids, and keeps the defaults of the rest."""

    document: int
    position: int
    """Its number in the whole input, so that neighbours differ by one."""
    wording: Wording
    tags: TagTree = TagTree("", Passage())
    span: Span = (0, 0)
    """Where it lies in its passage, with its tags."""
    source: str = ""
    """Its text without tags. Marks that stand for words remain."""
    text: str = ""
    """The same, in sentence case if the source is in capitals."""
    is_in_capitals: bool = False
    terms: tuple[Occurrence, ...] = ()
    recalled: Recalled | None = None
    voters: Voters | None = None
    look_alikes: tuple[np.ndarray, ...] = ()
    """Its token ids with a near match's words in place of its own, for each small difference."""
    stands_for: tuple["Sentence", ...] = ()
    """If a memory has its whole passage, the sentences of that."""

    @property
    def is_recalled(self) -> bool:
        """Whether a memory has its translation."""
        return self.recalled is not None and self.recalled.text is not None

    @property
    def as_written(self) -> str:
        """Its range of the passage, for when it is kept."""
        return self.tags.passage.text[slice(*self.span)]


@dataclass(frozen=True, eq=False)
class Context:
    """What a model may read beside a sentence, as token ids. Earlier sentences come oldest first."""

    sources: tuple[np.ndarray, ...] = ()
    targets: tuple[np.ndarray, ...] = ()
    next_source: np.ndarray | None = None


@dataclass(frozen=True)
class Attempt:
    """One search for a sentence's translation. Equal attempts would find the same, so each is made once."""

    sentence: Sentence
    wording: Wording
    context: Context
    uses_context: bool = True
    uses_memory: bool = True
    in_halves: bool = False
    limits: Limits = Limits()
    is_pruned: bool = False
    """A first attempt is, if the search prunes. One that mends a fault has the whole beam to choose from."""
    reason: str = field(default="", compare=False)
    """The code of the finding that called for this attempt."""
    replaces: "Candidate | None" = field(default=None, compare=False)
    """The doubted candidate. Unless this attempt is rejected, it takes the place of that one's."""
    mends: "Candidate | None" = field(default=None, compare=False)
    """The candidate whose fault called for this attempt."""
    term: tuple[Occurrence, Phrase] | None = field(default=None, compare=False)
    """The term that this attempt is to bring in, and which of its targets."""

    @property
    def example(self) -> Example:
        """The model's input."""
        context = self.context if self.uses_context else Context()
        sources, targets = list(context.sources), list(context.targets)
        example = Example(self.wording.ids, None, sources, context.next_source, targets, index=self.sentence.position)
        voters = self.sentence.voters if self.uses_memory else None
        return replace(example, limits=self.limits, voters=voters, keeps_its_beam=not self.is_pruned)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A translation that an attempt has found, and what the checks say of it."""

    attempt: Attempt
    rank: int
    """Its place among the attempt's hypotheses, from 0."""
    tokens: Tensor
    log_probs: Tensor
    score: Tensor
    rivals: Rivals | None = None
    """From a search that goes without a window, and consults it afterwards."""
    halves: tuple["Candidate", ...] = ()
    """The two candidates from which it was joined, if any."""
    text: str = ""
    """Its text, with marks in place of the stand-ins."""
    findings: tuple[Finding, ...] = ()
    strain: float = 0.0
    """How much less the model believes it for the terms that were worked in."""
    margins: tuple[float, ...] = ()
    """By how much it is likelier for its sentence than for each of the sentence's look-alikes."""

    @classmethod
    def of(cls, attempt: Attempt, rank: int, found: Hypothesis) -> "Candidate":
        return cls(attempt, rank, found["tokens"], found["positional_scores"], found["score"], found.get("rivals"))

    @property
    def sentence(self) -> Sentence:
        return self.attempt.sentence

    @property
    def cased_text(self) -> str:
        """The text, in capitals if the source is."""
        return self.text.upper() if self.sentence.is_in_capitals else self.text

    @property
    def pieces(self) -> list["Candidate"]:
        """The candidates that the search itself found."""
        return [piece for half in self.halves for piece in half.pieces] or [self]

    def retried(self, reason: str, wording: Wording | None = None, limits: Limits | None = None) -> Attempt:
        """Return an attempt to mend one of its faults, which keeps what has mended the others."""
        attempt = self.attempt
        limits = attempt.limits.bans if limits is None else limits
        wording = wording or attempt.wording
        attempt = replace(attempt, wording=wording, limits=limits, is_pruned=False)
        return replace(attempt, reason=reason, replaces=None, mends=self, term=None)

    def has(self, code: str) -> bool:
        return any(finding.code == code for finding in self.findings)

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)
