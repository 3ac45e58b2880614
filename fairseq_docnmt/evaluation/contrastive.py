"""Accuracy on a contrastive suite, with its confidence interval and McNemar's test."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, sqrt
from statistics import NormalDist

from fairseq_docnmt.corpus.suites import Item

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Accuracy:
    accuracy: float
    correct: int
    total: int
    interval: tuple[float, float]
    """Wilson's, at 95%. Like the accuracy, from 0 to 100."""

    @classmethod
    def of(cls, outcomes: Sequence[bool]) -> "Accuracy":
        correct, total = sum(outcomes), len(outcomes)
        centre, reach = correct + _Z**2 / 2, _Z * sqrt(correct * (total - correct) / total + _Z**2 / 4)
        low, high = (min(max(100 * (centre + sign * reach) / (total + _Z**2), 0.0), 100.0) for sign in (-1, 1))
        return cls(100 * correct / total, correct, total, (low, high))


def accuracy_by(field: str, items: Sequence[Item], outcomes: Sequence[bool]) -> dict[str, Accuracy]:
    """For each value of an item's `suite`, `category` or `distance`."""
    groups: dict[str | int, list[bool]] = {}
    for item, outcome in zip(items, outcomes, strict=True):
        if (value := getattr(item, field)) is not None:
            groups.setdefault(value, []).append(outcome)
    return {str(value): Accuracy.of(groups[value]) for value in sorted(groups)}


def mcnemar(first: Sequence[bool], second: Sequence[bool]) -> float:
    """The exact, two-sided p-value that two models are right equally often."""
    differences = [ours for ours, theirs in zip(first, second, strict=True) if ours != theirs]
    fewer = min(sum(differences), len(differences) - sum(differences))
    return min(1.0, 2 * sum(comb(len(differences), count) for count in range(fewer + 1)) / 2 ** len(differences))
