"""The choice among a child, its mixes and its parent, where each model is a stand-in of known quality."""

import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairseq_docnmt.adaptation import outcome
from fairseq_docnmt.evaluation.dev_bleu import DevBleu

REFERENCES = [f"la phrase {number} est bien traduite" for number in range(1000)]
METER = DevBleu([REFERENCES])
MIX = 0.65


def comparison(right_lines):
    """`right_lines` maps the child's share to the count of lines that such a model gets right."""

    def translate(model):
        right = right_lines[model.share]
        return REFERENCES[:right] + ["a b c d e f"] * (len(REFERENCES) - right)

    trial = SimpleNamespace(meter=METER, translate=translate)
    return outcome.Comparison(trial, METER.measure(translate(SimpleNamespace(share=0))))


@pytest.fixture
def best_of(monkeypatch):
    monkeypatch.setattr(outcome, "Ensemble", SimpleNamespace(load=lambda checkpoint, cpu: checkpoint))
    monkeypatch.setattr(outcome, "average_checkpoints", lambda _, shares: SimpleNamespace(share=shares[0]))
    monkeypatch.setattr(outcome, "_finalists", lambda _: [SimpleNamespace(share=1, updates=10)])

    def choose(on_dev, on_keep=None):
        keep = comparison(on_keep) if on_keep else None
        return outcome.Chooser(SimpleNamespace(share=0), comparison(on_dev), keep, 0.5, True).best_of(Path())

    return choose


@pytest.mark.parametrize(
    ("mix", "child", "share"),
    [(336, 340, MIX), (330, 340, 1), (330, 280, MIX), (301, 305, 1), (301, 301, 0), (290, 280, 0)],
)
def test_the_mix_is_preferred_unless_it_costs_half_a_point_or_is_no_better_than_the_parent(best_of, mix, child, share):
    assert best_of({0: 300, MIX: mix, 1: child}).share == share


@pytest.mark.parametrize("seed", range(15))
def test_whatever_is_chosen_beats_the_parent_and_keeps_the_old_domain(best_of, seed):
    rng = random.Random(seed)
    on_dev, on_keep = (
        {0: 300} | {share: 300 + rng.randint(*span) for share in (1, MIX, 0.5, 0.25, 0.125)}
        for span in ((-10, 30), (-20, 2))
    )
    chosen = best_of(on_dev, on_keep)
    assert chosen.checkpoint.share == chosen.share
    assert chosen.share == 0 or on_dev[chosen.share] > 300
    assert on_keep[chosen.share] >= 295
    assert chosen.on_dev.bleu == pytest.approx(on_dev[chosen.share] / 10)
    assert chosen.on_keep.bleu == pytest.approx(on_keep[chosen.share] / 10)
