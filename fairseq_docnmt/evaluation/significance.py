"""Bootstrap resampling (Koehn 2004), with sacreBLEU's statistic and seed."""

from collections.abc import Callable, Sequence

import numpy as np

RESAMPLES, SEED = 1000, 12345


def paired_bootstrap(
    baseline: np.ndarray, system: np.ndarray, score: Callable[[Sequence[int]], float], resamples: int = RESAMPLES
) -> float:
    """The p-value of the difference between two systems, from their (sentences, statistics) arrays."""

    def difference(rows: np.ndarray | slice) -> float:
        return abs(score(system[rows].sum(0).tolist()) - score(baseline[rows].sum(0).tolist()))

    rng = np.random.default_rng(SEED)
    resampled = np.array([difference(rng.choice(len(system), size=len(system))) for _ in range(resamples)])
    # sacreBLEU leaves ties out, and so finds a system significantly different from its own copy.
    as_extreme = np.count_nonzero(resampled - resampled.mean() >= difference(slice(None)))
    return (int(as_extreme) + 1) / (resamples + 1)


def bootstrap_interval(statistics: np.ndarray, score: Callable[[Sequence[int]], float]) -> tuple[float, float]:
    """The middle 95% of one system's scores on resampled test sets."""
    rng = np.random.default_rng(SEED)
    samples = (statistics[rng.choice(len(statistics), size=len(statistics))] for _ in range(RESAMPLES))
    low, high = np.percentile([score(sample.sum(0).tolist()) for sample in samples], [2.5, 97.5])
    return float(low), float(high)
