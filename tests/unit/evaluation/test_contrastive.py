"""The statistics of contrastive suites."""

import pytest

from fairseq_docnmt.evaluation.contrastive import Accuracy, mcnemar


@pytest.mark.parametrize(
    ("correct", "total", "interval"),
    # From Wilson's formula: (k + z²/2 ± z √(k (n - k) / n + z²/4)) / (n + z²), with z = 1.96.
    [(0, 7, (0, 35.43)), (5, 9, (26.67, 81.12)), (180, 200, (85.06, 93.43)), (12, 12, (75.75, 100))],
)
def test_the_interval_is_wilsons(correct, total, interval):
    assert Accuracy.of([True] * correct + [False] * (total - correct)).interval == pytest.approx(interval, abs=0.01)


@pytest.mark.parametrize(
    ("wins", "losses", "p_value"),
    # Twice the tail of as many tosses of a coin as there are disagreements, and at most 1.
    [(0, 7, 2 / 2**7), (10, 2, 2 * (1 + 12 + 66) / 2**12), (5, 4, 1), (3, 3, 1), (0, 0, 1)],
)
def test_mcnemars_test_is_exact_and_counts_only_disagreements(wins, losses, p_value):
    first, second = [True] * wins + [False] * losses, [False] * wins + [True] * losses
    assert mcnemar([*first, True, False], [*second, True, False]) == pytest.approx(p_value)
