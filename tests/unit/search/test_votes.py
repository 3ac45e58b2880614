"""A memory's votes in the search of every architecture, untrained."""

from dataclasses import replace

import pytest
import torch

from fairseq_docnmt.data.examples import Match
from fairseq_docnmt.search.match_states import MatchStates
from fairseq_docnmt.search.votes import SAFE_GATE, Electorate, Votes
from support.architectures import MODELS, assert_same, generator_of, lively
from support.memories import with_voters
from support.models import random_document

BOLD, SILENT = (-40.0, 50.0, 0, 0, 0, 0, 0), (-100.0, 0, 0, 0, 0, 0, 0)


@pytest.mark.parametrize("names", [[name] for name in MODELS] + [list(MODELS)], ids=str)
def test_both_searches_agree_in_any_batch(names):
    generator = generator_of([lively(name, 12, seed) for seed, name in enumerate(names)], 12)
    plain = random_document(6, 12)
    examples = with_voters(plain, (0.0, *SAFE_GATE[1:]), len(names))
    found, alone = generator.decode(examples), generator.decode(plain)
    assert_same(found, generator.decode_like_fairseq(examples))
    assert_same(found, [generator.decode([example])[0] for example in examples])
    assert_same(found[::3], alone[::3])
    assert abs(found[1][0]["score"] - alone[1][0]["score"]) > 1e-3
    assert_same(generator.decode(with_voters(plain, SILENT, len(names))), alone)


@pytest.mark.parametrize("name", MODELS)
def test_a_bold_gate_reproduces_a_match_with_the_same_source(name):
    examples = [each for each in with_voters([e.alone() for e in random_document(6)], BOLD) if each.voters]
    found = generator_of([lively(name)], max_len_b=12).decode(examples)
    assert [best["tokens"].tolist() for best, *_ in found] == [example.target.tolist() for example in examples]


@pytest.mark.parametrize("seed", range(3))
def test_the_mixture_is_a_distribution(seed):
    generator = generator_of([lively("sentence", seed=seed)])
    (states,), voters = generator.scorers.match_states, [each.voters for each in with_voters(random_document(4), BOLD)]
    features = torch.randn(4 * 2, states.weight.size(1), generator=torch.Generator().manual_seed(seed))
    with torch.no_grad():
        own = states.layer(features).log_softmax(1)
        mixed = Votes(Electorate(states, voters), torch.tensor([(2.0, *SAFE_GATE[1:])] * 4)).add_to(
            own.clone(), features
        )
    assert not torch.allclose(mixed, own) and mixed.exp().sum(1).tolist() == pytest.approx([1] * 8, abs=1e-5)


def test_a_match_is_read_once_and_alike_in_any_batch(monkeypatch):
    model, matches = lively("t5"), [Match(each.source, each.target) for each in random_document(12)]
    (states,), (fresh,) = (generator_of([model]).scorers.match_states for _ in range(2))
    together = states.of(matches)
    torch.testing.assert_close(together, [fresh.of([match])[0] for match in matches])
    monkeypatch.setattr(MatchStates, "_read_batch", lambda *_: pytest.fail("it is read again"))
    torch.testing.assert_close(states.of([replace(match) for match in matches]), together)
