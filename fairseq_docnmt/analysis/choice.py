"""The simplest candidate that the dev set cannot tell from the best, and the reason in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_docnmt.evaluation.dev_bleu import DevBleu, Measured


@dataclass(frozen=True)
class Contender:
    """A candidate's name in a sentence, its place in the order of simplicity, and its score."""

    label: str
    complexity: tuple[int, ...]
    measured: Measured


@dataclass(frozen=True)
class Choice:
    index: int
    reason: str
    within_noise: list[bool]
    """For each contender, whether its gap to the highest BLEU is noise."""


def choose(meter: DevBleu, contenders: Sequence[Contender], *, highest_bleu: bool = False) -> Choice:
    """Choose the simplest contender within noise of the leader; of equally simple ones, that with the higher BLEU."""
    ordered = sorted(contenders, key=lambda each: (each.complexity, -each.measured.bleu))
    leader = max(ordered, key=lambda each: each.measured.bleu)
    within_noise = [meter.is_within_noise(each.measured, leader.measured) for each in contenders]
    chosen = leader if highest_bleu else ordered[meter.simplest_within_noise([each.measured for each in ordered])]
    simpler = [each for each in ordered if each.complexity < chosen.complexity]
    if chosen is not leader:
        gap = _gap(meter, chosen, leader)
        reason = f"It is simpler than {leader.label}, which has the highest BLEU but leads by only {gap}."
    elif highest_bleu or not simpler:
        reason = "It has the highest BLEU." if simpler else "It has the highest BLEU, and nothing tried is simpler."
    else:
        rival = max(simpler, key=lambda each: each.measured.bleu)
        reason = f"It has the highest BLEU, and leads the best simpler choice, {rival.label}, by {_gap(meter, rival, leader)}."
    return Choice(contenders.index(chosen), reason, within_noise)


def _gap(meter: DevBleu, behind: Contender, leader: Contender) -> str:
    lead = leader.measured.bleu - behind.measured.bleu
    return f"{lead:.2f} (noise is up to {meter.noise(behind.measured, leader.measured):.2f})"
