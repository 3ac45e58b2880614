"""An untrained window chooses between similar words, and does nothing else."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from fairseq_docnmt.models.window import set_window
from fairseq_docnmt.search.reference_scores import target_log_probs
from fairseq_docnmt.search.window_mixing import mix_trained_window, mixing_for
from support import pretend_gpu
from support.architectures import assert_same, generator_of, lively
from support.harness import on_the_gpu
from support.models import random_document
from support.windows import TYPES, make_easily_moved, with_synonyms, with_untrained_window

PAIRS = [("er", "sie"), (",", "."), ("und", "!"), ("20", "30"), ("ा", "ी"), ("selten", "rar"), ("Ende", "</s>")]
UNLIKE = ["Haus", "geht"]
FILLERS = [f"w{number}" for number in range(20, 28)]


@pytest.fixture(scope="module")
def mixed():
    """Mix given logits of the sentence alone with a window that adds given gains. Returns both distributions."""
    model = lively("sentence", 1000, share_decoder_input_output_embed=False)
    dictionary, names = model.decoder.dictionary, [name for pair in PAIRS for name in pair] + UNLIKE + FILLERS
    for place, name in enumerate(names, 100):
        if name not in dictionary.indices:
            dictionary.symbols[place], dictionary.indices[name] = name, place
    layer = model.decoder.output_projection = nn.Linear(64, 1000, bias=False).requires_grad_(False)
    weight, ids = layer.weight, [dictionary.index(name) for name in names]
    for first, second in PAIRS:
        weight[dictionary.index(second)] = weight[dictionary.index(first)] + 0.25 * weight[dictionary.index(second)]
    weight += 3 * weight[500].clone()  # What all rows share must not make them alike.
    set_window(model, 1)

    def mix(logits, gains):
        alone = torch.full((1, 1000), -20.0)
        alone[0, list(map(dictionary.index, logits))] = torch.tensor(list(logits.values()), dtype=torch.float32)
        change = weight[ids].pinverse() @ torch.tensor([gains.get(name, 0.0) for name in names], dtype=torch.float32)
        features = torch.stack([change, torch.zeros(64)]).view(1, 2, 1, 64)
        found = mixing_for(model)(features, lambda rows: layer(rows) + alone)
        return [dict(zip(names, each[0].softmax(0)[ids].tolist(), strict=True)) for each in (alone, found)]

    return mix


@pytest.mark.parametrize(("usual", "other"), [("er", "sie"), ("ा", "ी")])
def test_evidence_turns_a_word_into_its_like_at_no_cost_to_the_rest(mixed, usual, other):
    alone, found = mixed({usual: 3, other: 0.5, "Haus": 2, ".": 1, "</s>": 1}, {other: 2})
    assert found[other] > found[usual]
    for name in ("Haus", ".", "</s>"):
        assert found[name] == pytest.approx(alone[name], rel=1e-3)


@pytest.mark.parametrize(
    ("logits", "gains"),
    [
        pytest.param({",": 2, ".": 1}, {".": 9}, id="a full stop for a comma"),
        pytest.param({"und": 2, "!": 1}, {"!": 9}, id="a sign for a word"),
        pytest.param({"Ende": 2, "</s>": 1}, {"</s>": 9}, id="the end"),
        pytest.param({"20": 2, "30": 1}, {"30": 9}, id="another number"),
        pytest.param({"Haus": 2, "geht": 1}, {"geht": 9}, id="another kind of word"),
        pytest.param({"selten": 1.1, "rar": 1}, {"rar": 0.9}, id="weak evidence"),
        pytest.param({"er": 1.1, "sie": 1, ".": 1}, {"er": -5, "sie": -5}, id="against all words alike"),
        pytest.param({"selten": 2, "rar": 0, **dict.fromkeys(FILLERS, 1)}, {"rar": 9}, id="an unlikely word"),
    ],
)
def test_the_window_changes_nothing_else(mixed, logits, gains):
    alone, found = mixed(logits, gains)
    assert found == pytest.approx(alone, abs=1e-4)


def test_weak_evidence_is_enough_between_pronouns(mixed):
    _, found = mixed({"er": 2, "sie": 1}, {"sie": 0.9})
    assert found["sie"] > found["er"]


def test_no_evidence_overturns_a_word_that_the_sentence_is_sure_of(mixed):
    _, found = mixed({"er": 7, "sie": 0}, {"sie": 30})
    assert found["er"] > 0.8


def test_only_a_model_that_was_trained_with_a_window_is_trusted_further():
    trained, untrained = lively("window"), lively("sentence")
    for sentences in (None, 3, 1):
        set_window(trained, sentences)
        set_window(untrained, sentences or 2)
        assert mixing_for(trained) is mix_trained_window is not mixing_for(untrained)


def ensemble(members):
    return [with_untrained_window("sentence", seed) for seed in range(members)]


@pytest.mark.parametrize("members", [1, 2])
def test_every_route_agrees(members, monkeypatch):
    make_easily_moved(monkeypatch)
    models, examples = ensemble(members), random_document(4, TYPES)
    eager, graphed = (generator_of(models, TYPES, cuda_graphs=graphs, max_len_b=6) for graphs in (False, True))
    found = eager.decode(examples)
    assert_same(graphed.decode(examples), found)
    assert_same(eager.decode_like_fairseq(examples), found)
    assert (graphed.scorers.stack is not None) == (members > 1)
    written = [
        replace(example, target=best["tokens"].numpy()) for example, (best, *_) in zip(examples, found, strict=True)
    ]
    scores = target_log_probs(models, written)
    torch.testing.assert_close(scores, [best["positional_scores"] for best, *_ in found], atol=1e-3, rtol=0)
    alone = target_log_probs([with_synonyms("sentence", seed) for seed in range(members)], written)
    torch.testing.assert_close([each[-1] for each in scores], [each[-1] for each in alone], atol=1e-4, rtol=0)
    assert (torch.cat(scores) - torch.cat(alone)).abs().max() > 0.1


def test_a_recorded_step_never_waits_for_the_host(monkeypatch):
    make_easily_moved(monkeypatch)

    def check():
        examples = random_document(3, TYPES)
        expected = generator_of(ensemble(2), TYPES, max_len_b=3).decode(examples)
        graphed = generator_of([model.cuda() for model in ensemble(2)], TYPES, cuda_graphs=True, max_len_b=3)
        assert_same(graphed.decode(examples), expected)
        assert pretend_gpu.S.graphs == 1

    on_the_gpu(check)
