"""Bootstrap resampling (Koehn 2004), with sacreBLEU's statistic and seed."""

from collections.abc import Callable, Sequence

import numpy as np

RESAMPLES, SEED = 1000, 12345

Metric = Callable[[Sequence[int]], float]
"""A corpus's score, from the sum of its sentences' statistics."""


def paired_bootstrap(baseline: np.ndarray, system: np.ndarray, score: Metric, resamples: int = RESAMPLES) -> float:
    """The p-value of the difference between two systems, from their (sentences, statistics) arrays."""
    observed = abs(score(system.sum(0).tolist()) - score(baseline.sum(0).tolist()))
    resampled = abs(_resampled_scores(system, score, resamples) - _resampled_scores(baseline, score, resamples))
    # sacreBLEU leaves ties out, and so finds a system significantly different from its own copy.
    as_extreme = np.count_nonzero(resampled - resampled.mean() >= observed)
    return (int(as_extreme) + 1) / (resamples + 1)


def paired_standard_error(first: np.ndarray, second: np.ndarray, score: Metric) -> float:
    """The standard error of the difference between two systems' scores on the same sentences."""
    differences = _resampled_scores(first, score) - _resampled_scores(second, score)
    return float(differences.std())


def bootstrap_interval(statistics: np.ndarray, score: Metric) -> tuple[float, float]:
    """The middle 95% of one system's scores on resampled test sets."""
    low, high = np.percentile(_resampled_scores(statistics, score), [2.5, 97.5])
    return float(low), float(high)


def _resampled_scores(statistics: np.ndarray, score: Metric, resamples: int = RESAMPLES) -> np.ndarray:
    """Score resampled test sets. Every system gets the same draws, which is what pairs their scores."""
    rng = np.random.default_rng(SEED)
    scores = []
    for _ in range(resamples):
        drawn = rng.choice(len(statistics), size=len(statistics))
        scores.append(score(statistics[drawn].sum(0).tolist()))
    return np.array(scores)
