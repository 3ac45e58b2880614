"""Translating the dev sets with a candidate, in the time that there is."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairseq_docnmt.adaptation.texts import rows_at
from fairseq_docnmt.corpus.aligned import Row, references_of
from fairseq_docnmt.evaluation.dev_bleu import DevBleu
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.translator import translate_to_measure

_SHARE_FOR_BEAM, _SHARE_FOR_GREEDY = 0.025, 0.06
"""Of the whole time, the most that one translation of a set may take before the beam goes, and before lines do."""
_GREEDY_COST, _BEAM_COST = 2.5, 8.0
"""The time of a search, over that of scoring the references."""
_LEAST_LINES = 100
_PASSAGE = 5


@dataclass(frozen=True)
class Trial:
    """The lines of a dev set on which candidates are compared, and the beam that translates them."""

    rows: Sequence[Row]
    beam: int

    @cached_property
    def meter(self) -> DevBleu:
        """Quotes are straightened, or learning a set's apostrophe would pass for several points of better translation."""
        return DevBleu(references_of(self.rows), straight_quotes=True)

    def translate(self, model: Ensemble) -> list[str]:
        return translate_to_measure(model, DecodingOptions(beam=self.beam), self.rows, is_quiet=True)


@dataclass(frozen=True)
class Baseline:
    """What is stored of a trial: its size, and the parent's translation with the time that it took."""

    size: int
    beam: int
    lines: list[str]
    seconds: float

    @classmethod
    def measure(cls, parent: Ensemble, rows: Sequence[Row], tokens_a_second: float, seconds: float) -> "Baseline":
        """Choose the fullest trial that the job's `seconds` afford, and put the parent through it."""
        scoring_seconds = (
            sum(map(len, parent.languages.output.encode([row.texts[1] for row in rows]))) / tokens_a_second
        )
        affords_beam = scoring_seconds * _BEAM_COST <= seconds * _SHARE_FOR_BEAM
        affordable = len(rows) * seconds * _SHARE_FOR_GREEDY / (scoring_seconds * _GREEDY_COST)
        size = min(len(rows), max(_LEAST_LINES, int(affordable)))
        trial = Trial(spread(rows, size), DecodingOptions.beam if affords_beam else 1)
        started = time.monotonic()
        lines = trial.translate(parent)
        return cls(size, trial.beam, lines, time.monotonic() - started)

    def trial_on(self, rows: Sequence[Row]) -> Trial:
        return Trial(spread(rows, self.size), self.beam)


def spread(rows: Sequence[Row], size: int) -> list[Row]:
    """Return at most `size` rows, in short passages from all over the set."""
    passages = np.arange(len(rows)) // _PASSAGE
    turns = np.random.default_rng(0).permutation(len(rows))[passages]
    return rows_at(rows, sorted(np.argsort(turns, kind="stable")[:size].tolist()))
