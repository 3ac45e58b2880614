"""Sides that are shifted against each other are refused, and sound ones never."""

import random
import re

import pytest
from hypothesis import given, strategies as st

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.prefix import files_of
from fairseq_docnmt.corpus.shifts import refuse_shifted
from fairseq_docnmt.errors import UserError
from support.harness import SHARED, needs_shared

seeds = st.integers(0, 10**6)


def text(size, seed=0, ratio=1.15):
    """Two sides that have nothing in common but their lengths, roughly."""
    rng = random.Random(seed)
    lengths = [5 + rng.gammavariate(2, 40) for _ in range(size)]
    targets = ["字" * (1 + int(length * ratio * rng.gauss(1, 0.12))) for length in lengths]
    return ["a" * int(length) for length in lengths], targets


def refusal(sources, targets, **keywords):
    try:
        refuse_shifted((Row(pair, False) for pair in zip(sources, targets, strict=False)), **keywords)
    except UserError as error:
        return str(error)
    return None


def start_in(message):
    return int(re.search(r"near line (\d+)", message)[1])


@given(seeds, st.integers(0, 700), st.sampled_from([0.3, 1.15, 3]))
def test_sound_text_passes_at_any_length_and_ratio(seed, size, ratio):
    assert refusal(*text(size, seed, ratio)) is None


@given(seeds, st.integers(0, 900), st.sampled_from([1, 2, 7, 20, 90]), st.booleans())
def test_a_shift_is_refused_near_its_start(seed, start, lost, from_the_source):
    sides = text(start + lost + 300, seed)
    del sides[not from_the_source][start : start + lost]
    message = refusal(*sides)
    assert abs(start_in(message) - start) < 50
    assert "docnmt align" in message


def test_the_message_gives_the_distance_and_the_way_out():
    sources, targets = text(60)
    assert "2 lines earlier" in refusal(sources, targets[2:])
    assert re.search("1 line later.*--anyway", refusal(sources[1:], targets, override="--anyway"))


def test_growing_drift_and_shuffled_sides_are_refused():
    sources, targets = text(3000)
    assert start_in(refusal(sources, [line for place, line in enumerate(targets, 1) if place % 40])) < 60
    assert "do not match" in refusal(sources, random.Random(1).sample(targets, len(targets)))


def test_a_short_stretch_is_only_named(caplog):
    sources, targets = text(3000)
    targets[980:1020] = targets[981:1021]
    assert refusal(sources, targets) is None
    first, last = map(int, re.search(r"lines (\d+)-(\d+);", caplog.text).groups())
    assert abs(first - 980) < 6
    assert abs(last - 1020) < 6


@pytest.mark.parametrize("run", [1, 5, 50, 600])
def test_a_shifted_fifth_can_be_let_through(run):
    sources, targets = text(3001)
    spoiled = [targets[place + (place // run % 5 == 4)] for place in range(3000)]
    assert refusal(sources, spoiled, only_if_most=True) is None
    assert refusal(sources, targets[1:], only_if_most=True)


def test_numbers_show_a_shift_among_lines_of_one_length():
    sources, targets = ([f"{word} {number}." for number in range(1000, 2001)] for word in ("Step", "Étape"))
    assert refusal(sources, targets) is None
    assert start_in(refusal(sources, targets[1:])) == 1


def test_lines_that_are_all_alike_or_blank_say_nothing():
    assert refusal(["a b c"] * 600, ["d e"] * 600) is None
    assert refusal(text(600)[0], [""] * 600) is None


@needs_shared
@pytest.mark.parametrize("name", ["bio-b", "docs-enfr", "ted-enfr", "chat-enfr", "games-enfr", "novels-enfr", "diabla"])
def test_real_text_passes_in_any_slice_until_it_is_shifted(name):
    rows = files_of(SHARED / "data" / name / "valid", ["en", "fr"]).sentences()
    sources, targets = zip(*(row.texts for row in rows), strict=True)
    assert refusal(sources, targets) is None
    rng = random.Random(1)
    for size in (3, 6, 12, 30, 60) * 6:
        start = rng.randrange(len(sources) - size)
        assert refusal(sources[start : start + size], targets[start:]) is None
        assert size < 30 or refusal(sources[start : start + size], targets[start + 1 :])
