import random

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fairseq_docnmt.adaptation.nearness import nearest_first
from fairseq_docnmt.adaptation.texts import set_aside
from fairseq_docnmt.adaptation.trials import spread
from fairseq_docnmt.adaptation.word_matches import word_matches
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.generated import Storyteller
from fairseq_docnmt.corpus.prefix import files_of
from support.harness import SHARED, needs_shared


def documents_of(lengths):
    return [
        Row((f"{number} {place}", ""), place == 0, str(number))
        for number, length in enumerate(lengths)
        for place in range(length)
    ]


def assert_no_false_neighbours(rows):
    for before, row in zip(rows, rows[1:], strict=False):
        document, place = map(int, before.texts[0].split())
        assert row.opens_document or row.texts[0] == f"{document} {place + 1}"


def shared_rows(name, split):
    return list(files_of(SHARED / "data" / name / split, ["en", "fr"]).sentences())


@given(st.lists(st.integers(1, 400), min_size=1, max_size=40).filter(lambda lengths: sum(lengths) >= 40))
def test_setting_aside_loses_no_pair_and_leaves_most_for_training(lengths):
    rows = documents_of(lengths)
    train, dev = set_aside(rows)
    assert sorted(row.texts for row in train + dev) == sorted(row.texts for row in rows)
    assert 5 <= len(dev) <= len(rows) / 2
    assert_no_false_neighbours(train)
    assert_no_false_neighbours(dev)


@given(st.lists(st.integers(1, 10), min_size=40, max_size=300))
def test_short_documents_are_set_aside_whole(lengths):
    train, dev = set_aside(documents_of(lengths))
    assert not {row.document_id for row in train} & {row.document_id for row in dev}


@given(st.lists(st.integers(1, 30), min_size=1, max_size=20), st.integers(1, 400))
def test_a_spread_has_the_size_asked_for(lengths, size):
    rows = documents_of(lengths)
    part = spread(rows, size)
    assert len(part) == min(size, len(rows)) and (size < len(rows) or part == rows)
    assert_no_false_neighbours(part)


@pytest.mark.parametrize("spell", [str, lambda line: "".join(chr(0x4E00 + sum(w.encode())) for w in line.split())])
def test_mismatched_pairs_match_least_in_any_script(spell):
    storyteller = Storyteller(random.Random(1))
    sources, targets = zip(*(storyteller.document()[0] for _ in range(600)), strict=True)
    targets = [*targets[1:61], *targets[60:]]
    worst = np.argsort(word_matches(sources, list(map(spell, targets))))[:75]
    assert np.count_nonzero(worst < 60) >= 54


def test_text_without_words_is_ranked_all_the_same():
    rows = [Row(("...", "?"), True)] * 3
    assert len(word_matches(["..."] * 3, ["?"] * 3)) == 3 and sorted(nearest_first(rows, rows)) == [0, 1, 2]


@needs_shared
@pytest.mark.parametrize("wanted", ["bio-b", "ted-enfr", "docs-enfr"])
def test_the_dev_sets_own_domain_comes_first(wanted):
    rows = [row for name in ("bio-b", "ted-enfr", "docs-enfr") for row in shared_rows(name, "test")[:700]]
    first = nearest_first(rows, shared_rows(wanted, "valid"))[:500]
    assert np.mean([wanted in rows[place].file for place in first]) > 0.85
