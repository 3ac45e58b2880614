"""Which earlier sentences fit before the current one."""

from dataclasses import replace

import pytest

from fairseq_docnmt.specification.context import TokenBudget
from support.architectures import lively
from support.models import random_document


@pytest.mark.parametrize("seed", range(10))
def test_a_window_holds_the_nearest_whole_pairs_that_leave_room_to_write(seed):
    form = replace(lively("window", window=3).batch_format, budget=TokenBudget(source=20, target=100, output=26))
    counts = set()
    for example in random_document(30, seed=seed):
        sources, targets = (form.earlier_sentences(example, side) for side in ("source", "target"))
        counts.add(len(sources))
        assert len(sources) == len(targets) == len(form.earlier_sentences(replace(example, target=None), "target"))
        assert all(ours is theirs for ours, theirs in zip(targets[::-1], example.target_before[::-1], strict=False))
        assert len(form.source(example)) <= 20 and len(form.prefix(example)) + 1.5 * len(example.source) <= 26
    assert len(counts) > 2
