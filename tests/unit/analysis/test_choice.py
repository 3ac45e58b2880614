import pytest

from fairseq_docnmt.analysis.choice import Contender, choose
from fairseq_docnmt.evaluation.dev_bleu import DevBleu

REFERENCES = [f"this is line {number} of a rather long dev set" for number in range(400)]
METER = DevBleu([REFERENCES])


def contender(label, complexity, wrong_lines):
    lines = [line.replace("long", "short") for line in REFERENCES[:wrong_lines]] + REFERENCES[wrong_lines:]
    return Contender(label, (complexity,), METER.measure(lines))


@pytest.mark.parametrize(
    ("wrong_lines", "expected", "words"),
    [
        ((100, 101, 101, 101), "parent", "simpler than ensemble"),
        ((100, 102, 101, 200), "second child", "simpler than ensemble"),
        ((100, 140, 130, 200), "ensemble", "the best simpler choice, second child"),
        ((100, 100, 100, 50), "parent", "nothing tried is simpler"),
    ],
)
def test_the_simplest_within_noise_wins_and_of_equals_the_higher_bleu(wrong_lines, expected, words):
    labels = ("ensemble", "first child", "second child", "parent")
    contenders = list(map(contender, labels, (2, 1, 1, 0), wrong_lines))
    choice = choose(METER, contenders)
    assert labels[choice.index] == expected and words in choice.reason and choice.within_noise[choice.index]


def test_the_highest_bleu_can_be_asked_for_and_a_tie_still_goes_to_the_simpler():
    contenders = [contender("ensemble", 2, 100), contender("average", 1, 100), contender("single", 0, 101)]
    assert choose(METER, contenders, highest_bleu=True).index == 1
