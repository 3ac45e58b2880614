"""The search for the best subset of checkpoints."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fairseq_docnmt.analysis.subsets import SubsetSearch


@given(st.integers(0, 1000), st.integers(1, 7))
def test_the_subset_search_finds_what_exhaustive_search_finds(seed, members):
    assert_search_is_exact(seed, members, members)


@pytest.mark.parametrize("seed", range(3))
def test_so_does_its_shortcut_for_many_checkpoints(seed):
    assert_search_is_exact(seed, 16, 5)


def assert_search_is_exact(seed, members, max_size):
    probabilities = np.random.default_rng(seed).beta(1, 2, (members, 50))
    search = SubsetSearch(np.log(probabilities))
    for size, found in enumerate(search.best_of_each_size(max_size), 1):
        losses = [-np.log(probabilities[list(subset)].mean(0)).mean() for subset in combinations(range(members), size)]
        assert search.loss(found) == pytest.approx(min(losses))
