"""Accuracy on a contrastive suite, with its confidence interval and McNemar's test."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.stats import binomtest

from fairseq_docnmt.corpus.suites import Item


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
        low, high = binomtest(correct, total).proportion_ci(0.95, method="wilson")
        return cls(100 * correct / total, correct, total, (100 * float(low), 100 * float(high)))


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
    return float(binomtest(sum(differences), len(differences)).pvalue) if differences else 1.0
