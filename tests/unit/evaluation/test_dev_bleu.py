import random

import pytest

from fairseq_docnmt.evaluation.dev_bleu import DevBleu
from fairseq_docnmt.evaluation.scores import corpus_bleu, score

SEEDS = range(5)


def sentences(rng, count=300):
    return [" ".join(f"w{rng.randrange(500)}" for _ in range(rng.randint(8, 35))) for _ in range(count)]


def spoiled(rng, lines, share):
    return [" ".join("x" if rng.random() < share else word for word in line.split()) for line in lines]


def rival(rng, meter, lines, lead, rewritten):
    """Return a system that has its own errors in a share of the lines, and is ahead by about `lead` BLEU."""
    references, goal = meter.references[0], meter(lines) + lead
    fresh = spoiled(rng, references, 0.37)
    words = [(new if rng.random() < rewritten else old).split() for old, new in zip(lines, fresh, strict=True)]
    while abs(missing := goal - meter([" ".join(line) for line in words])) > 0.04:
        for _ in range(1 + int(50 * abs(missing))):
            row = rng.randrange(len(words))
            column = rng.randrange(len(words[row]))
            words[row][column] = references[row].split()[column] if missing > 0 else "x"
    return [" ".join(line) for line in words]


def choice(seed, leads, rewritten):
    rng = random.Random(seed)
    meter = DevBleu([sentences(rng)])
    simplest = spoiled(rng, meter.references[0], 0.37)
    systems = [simplest, *(rival(rng, meter, simplest, lead, rewritten) for lead in leads)]
    return meter.simplest_within_noise(list(map(meter.measure, systems)))


def test_bleu_and_the_p_value_are_those_of_score():
    rng = random.Random(0)
    references = [sentences(rng, 40)]
    first, second = (spoiled(rng, references[0], 0.3) for _ in range(2))
    meter = DevBleu(references)
    assert meter.measure(first).bleu == corpus_bleu(first, references)
    reported = score({"first": first, "second": second}, references).systems[1].p_value
    assert meter.p_value(meter.measure(first), meter.measure(second)) == reported


@pytest.mark.parametrize("seed", SEEDS)
def test_a_real_gain_is_taken_and_the_simplest_system_that_has_it(seed):
    assert choice(seed, [1.5, 1.6], rewritten=0.5) == 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rewritten", [0, 0.5])
def test_a_tenth_of_a_point_is_noise_however_alike_the_systems_are(seed, rewritten):
    assert choice(seed, [0.1], rewritten) == 0


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_half_a_point_counts_only_between_systems_that_mostly_agree(seed):
    assert (choice(seed, [0.5], rewritten=0), choice(seed, [0.5], rewritten=1)) == (1, 0)


def test_the_first_of_equal_systems_is_chosen_even_on_one_line():
    meter = DevBleu([["a b c d e"]])
    wrong, right = meter.measure([""]), meter.measure(["a b c d e"])
    assert meter.simplest_within_noise([right]) == meter.simplest_within_noise([wrong, wrong]) == 0
    assert meter.simplest_within_noise([wrong, right, right]) == 1
    with pytest.raises(ValueError, match="2 translations"):
        meter.measure(["a", "b"])
