"""The search of --cuda-graphs finds what the usual one does, with graphs that later batches use again."""

import weakref
from dataclasses import replace

import pytest
import torch

from fairseq_docnmt.modules.stacking import stacked
from fairseq_docnmt.search import graphed_search
from support import pretend_gpu
from support.architectures import DEVICES, MODELS, assert_same, generator_of, lively
from support.harness import (
    on_the_gpu,
)
from support.models import random_document

LIMITS = {"max_len_a": 2, "max_len_b": 0, "min_len": 3}


@pytest.fixture
def small_graphs(monkeypatch):
    """So that short batches move between several."""
    monkeypatch.setattr(graphed_search, "LEAST_SENTENCES", 1)
    monkeypatch.setattr(graphed_search, "LEAST_SIZE", 4)


def ensemble(name, members):
    """Relative positions must be the same in all, as they are under adapters."""
    models = [lively(name, 12, seed) for seed in range(members)]
    for model in models:
        model.load_state_dict({k: v for k, v in models[0].state_dict().items() if "relative" in k}, strict=False)
    return models


def check_batches(models, device="cpu"):
    usual = generator_of(models, 12, **LIMITS)
    batches = [random_document(size, 12, seed) for seed, size in enumerate((7, 8, 1))]
    expected = [usual.decode(batch) for batch in batches]
    graphed = generator_of([model.to(device) for model in models], 12, cuda_graphs=True, **LIMITS)
    for batch, found in zip(batches, expected, strict=True):
        assert_same(graphed.decode(batch), found)
    return graphed


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", [name for name in MODELS if name != "beyond the fast path"])
def test_each_model_moves_between_graphs(name, device, small_graphs):
    assert len(check_batches([lively(name, 12)], device)._graphed.graphs) >= 2


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["sentence", "joint", "narrow embeddings", "t5, window", "marian, concatenated"])
def test_stacked_members_give_the_ensembles_result(name, device, small_graphs):
    assert check_batches(ensemble(name, 3), device).scorers.stack is not None


@pytest.mark.parametrize("names", [["fconv", "fconv"], ["post-norm", "post-norm"], ["window", "sentence", "attention"]])
def test_other_ensembles_run_one_member_after_another(names, small_graphs):
    assert check_batches([lively(name, 12, seed) for seed, name in enumerate(names)]).scorers.stack is None


@pytest.mark.parametrize(
    "change",
    [
        {"activation_fn": "gelu"},
        {"decoder_attention_heads": 2},
        {"no_scale_embedding": True},
        {"decoder_normalize_before": False},
        {"share_all_embeddings": True},
    ],
    ids=str,
)
def test_members_that_compute_differently_are_not_stacked(change):
    assert stacked([lively("sentence"), lively("sentence", seed=1, dropout=0.3)]) is not None
    assert stacked([lively("sentence"), lively("sentence", seed=1, **change)]) is None


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(("name", "members"), [("t5, window", 2), ("fconv", 1)])
def test_recorded_graphs_serve_other_batches(name, members, small_graphs):
    def check():
        graphed = check_batches(ensemble(name, members), "cuda")
        assert pretend_gpu.S.graphs == len(graphed._graphed.graphs) >= 2

    on_the_gpu(check)


def test_graphs_that_outgrow_their_room_are_dropped_and_freed(small_graphs, monkeypatch):
    models, caches = [lively("sentence", 12)], []
    sizes = [graph.nbytes for graph in check_batches(models)._graphed.graphs.values()]
    monkeypatch.setattr(graphed_search, "KEPT_ON_HOST", max(sizes))
    record = graphed_search.GraphedSearch._record

    def watch(*arguments):
        graph = record(*arguments)
        caches.append(weakref.ref(graph.states[1]["cache"]))
        return graph

    monkeypatch.setattr(graphed_search.GraphedSearch, "_record", watch)
    kept = check_batches(models)._graphed.graphs.values()
    assert sum(graph.nbytes for graph in kept) <= max(sizes) < sum(sizes)
    assert sum(cache() is not None for cache in caches) == len(kept) < len(caches)


def test_recording_makes_no_second_copy_of_the_cache(small_graphs, monkeypatch):
    graph_for, is_taken_over = graphed_search.GraphedSearch._graph_for, []

    def watch(search, own, parts):
        cache = parts[1].state["cache"]
        graph = graph_for(search, own, parts)
        is_taken_over.append(graph.states[1]["cache"] is cache)
        return graph

    monkeypatch.setattr(graphed_search.GraphedSearch, "_graph_for", watch)
    graphs = check_batches([lively("sentence", 12)])._graphed.graphs
    assert sum(is_taken_over) == len(graphs) >= 2


def test_a_step_waits_once_and_a_second_batch_records_nothing():
    def check():
        generator = generator_of([lively("sentence", 12).cuda()], 12, cuda_graphs=True, min_len=20, max_len_b=20)
        generator.decode(random_document(5, 12))
        pretend_gpu.reset()
        generator.decode(random_document(9, 12, seed=1))
        assert (pretend_gpu.S.graphs, pretend_gpu.S.replays) == (0, 21)
        assert pretend_gpu.S.syncs.total() < 21 + 10 and pretend_gpu.S.kernels < 21 * 30

    on_the_gpu(check)


def test_a_model_in_training_decodes_with_its_latest_weights():
    model, examples = lively("sentence", 12), [replace(example, target=None) for example in random_document(3, 12)]
    model.make_generation_fast_ = lambda: None
    generator = generator_of([model], 12, cuda_graphs=True)
    generator.decode(examples)
    with torch.no_grad():
        model.decoder.layers[0].self_attn.v_proj.weight.neg_()
    assert_same(generator.decode(examples), generator.decode_like_fairseq(examples))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["sentence", "attention with output", "fconv"])
def test_graphed_and_eager_decoding_agree_with_the_cpu(name, device):
    examples, limits = random_document(7, 12), {"max_len_a": 8, "max_len_b": 2, "min_len": 20}
    expected = generator_of([lively(name, 12)], 12, **limits).decode(examples)
    for cuda_graphs in (False, True):
        assert_same(
            generator_of([lively(name, 12).to(device)], 12, cuda_graphs=cuda_graphs, **limits).decode(examples),
            expected,
        )
