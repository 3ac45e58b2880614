"""Finding the groups of two texts, with a stand-in encoder."""

import random
from functools import cache

import numpy as np
import pytest

from fairseq_docnmt.alignment import band as bands
from fairseq_docnmt.alignment.band import Band, band_around, find_anchors
from fairseq_docnmt.alignment.groups import match_sentences
from fairseq_docnmt.alignment.lattice import SHAPES, Lattice
from fairseq_docnmt.alignment.sentences import Unit, unit_length
from support.aligning import sentence_pairs, stand_in


def groups_of(source, target):
    texts = [[each if isinstance(each, Unit) else Unit(each) for each in text] for text in (source, target)]
    return [(list(match.source), list(match.target)) for match in match_sentences(texts, stand_in)]


@pytest.mark.parametrize("seed", range(8))
def test_joined_and_missing_sentences_are_found(seed):
    rng, texts, gold = random.Random(seed), ([], []), []
    for number in range(30):
        side, kind = rng.randrange(2), rng.choice(["join", "lack"]) if number % 3 == 1 else "plain"
        sides = list(map(list, zip(*sentence_pairs(rng, rng.choice([2, 3]) if kind == "join" else 1), strict=True)))
        if kind != "plain":
            sides[side] = [", ".join(text[:-1] for text in sides[side]) + "."] if kind == "join" else []
        gold.append(tuple(list(range(len(old), len(old) + len(new))) for old, new in zip(texts, sides, strict=True)))
        for old, new in zip(texts, sides, strict=True):
            old += new
    assert groups_of(*texts) == gold


@pytest.mark.parametrize("seed", range(20))
def test_every_sentence_is_in_one_group_whatever_the_texts(seed):
    rng = random.Random(seed)
    pairs = [*sentence_pairs(rng, 4), ("?", "!"), ("1", "1"), ("word " * 300, "a")]
    texts = [[rng.choice(pairs)[side] for _ in range(rng.choice([1, 2, 3, 7, 60]))] for side in (0, 1)]
    groups = groups_of(*texts)
    for side, text in enumerate(texts):
        assert [place for group in groups for place in group[side]] == list(range(len(text)))


@pytest.mark.parametrize("place", [0, 30, 60])
@pytest.mark.parametrize("extra", [(400, 0), (0, 400), (150, 200)])
def test_a_long_passage_may_be_missing_anywhere(place, extra, monkeypatch):
    monkeypatch.setattr(bands, "_MOST_CELLS", 3000)  # So that the search starts from coarser texts.
    rng = random.Random(place)
    pairs, texts = sentence_pairs(rng, 60), []
    for side, count in enumerate(extra):
        passage = [" ".join(f"w{rng.randrange(9999)}" for _ in range(8)) for _ in range(count)]
        texts.append([*(pair[side] for pair in pairs[:place]), *passage, *(pair[side] for pair in pairs[place:])])
    expected = [tuple([number + count * (number >= place)] for count in extra) for number in range(60)]
    assert list(filter(all, groups_of(*texts))) == expected


def test_the_band_is_linear_in_length(monkeypatch):
    monkeypatch.setattr(bands, "_MOST_CELLS", 10_000)
    rng, sizes = np.random.default_rng(1), []
    for count in (400, 4000):
        source, unrelated = unit_length(rng.standard_normal((2, count, 256)))
        target = np.concatenate([source[: count // 4], unrelated[: count // 2], source[count // 2 :]])
        anchors = find_anchors(source, target)
        assert len(anchors) == 0.75 * count
        sizes.append(band_around(anchors, (count, len(target))).size)
    assert sizes[1] < 11 * sizes[0]


@pytest.mark.parametrize("seed", range(5))
def test_probabilities_are_those_of_a_plain_recursion(seed):
    rng, cost = np.random.default_rng(seed), 1.5
    band = Band(np.array([0, 0, 0, 1, 2]), np.array([3, 4, 6, 6, 6]))
    scores = rng.normal(size=(band.size, len(SHAPES)))

    def total(scores):
        @cache
        def weight(row, column):
            cell = int(band.index(np.array(row), np.array(column)))
            if cell in (0, band.size):
                return float(cell == 0)
            return without_last_run(row, column) + np.exp(-cost) * sum(
                without_last_run(row, start) for start in range(band.low[row], column)
            )

        def without_last_run(row, column):
            cell = int(band.index(np.array(row), np.array(column)))
            groups = sum(np.exp(scores[cell, n]) * weight(row - a, column - b) for n, (a, b) in enumerate(SHAPES))
            return (cell == 0) + groups + np.exp(-cost) * sum(weight(top, column) for top in range(row))

        return weight(*band.shape)

    chances, log_total = Lattice(band).probabilities(scores, cost)
    assert log_total == pytest.approx(np.log(total(scores)))
    for cell, number in np.argwhere(chances > 0.01):
        without = scores.copy()
        without[cell, number] = -np.inf
        assert chances[cell, number] == pytest.approx(1 - total(without) / total(scores))


@pytest.mark.parametrize("kept", [0, 1])
def test_cue_times_choose_between_equal_sentences(kept):
    pairs = sentence_pairs(random.Random(1), 12)
    pairs.insert(6, pairs[6])
    source = [Unit(pair[0], seconds=(20 * at, 20 * at + 2)) for at, pair in enumerate(pairs)]
    target = [Unit(pair[1], seconds=(20 * at + 90, 20 * at + 92)) for at, pair in enumerate(pairs)]
    del target[7 - kept]
    assert ([6 + kept], [6]) in groups_of(source, target)


@pytest.mark.parametrize("kept", [0, 1])
def test_paragraphs_choose_between_equal_sentences(kept):
    pairs = sentence_pairs(random.Random(1), 11)
    pairs.insert(5, pairs[5])
    source, target = ([Unit(pair[side], paragraph=at // 3) for at, pair in enumerate(pairs)] for side in (0, 1))
    del target[6 - kept]
    assert ([5 + kept], [5]) in groups_of(source, target)
