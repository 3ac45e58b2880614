"""The pruned search: the exact one's result when nothing lags enough, and one result by every route."""

import platform
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from fairseq_docnmt import UserError
from fairseq_docnmt.data.examples import Limits
from fairseq_docnmt.models.window import set_window
from fairseq_docnmt.search import graphed_search
from fairseq_docnmt.search.pruned import screen
from fairseq_docnmt.search.pruned.scorer import RowScorer
from fairseq_docnmt.search.reference_scores import target_log_probs
from fairseq_docnmt.search.scorer_factory import ScorerFactory
from fairseq_docnmt.search.votes import SAFE_GATE
from support.architectures import DEVICES, MODELS, assert_same, generator_of, lively
from support.harness import on_the_gpu
from support.memories import with_voters
from support.models import random_document

FAST = [name for name in MODELS if name != "beyond the fast path"]
ENSEMBLES = [[name] for name in FAST] + [FAST]
NO_LAG = 1e6
LIMITS = {"max_len_a": 2, "max_len_b": 3, "min_len": 2}


def models_of(names, types=12):
    return [lively(name, types, seed) for seed, name in enumerate(names)]


def best_tokens(found):
    return [best["tokens"].tolist() for best, *_ in found]


@pytest.fixture
def rows(monkeypatch):
    """The number of rows in each step."""
    counts, log_probs = [], RowScorer.log_probs
    monkeypatch.setattr(RowScorer, "log_probs", lambda *args: counts.append(len(args[1])) or log_probs(*args))
    return counts


@pytest.fixture
def in_float32(monkeypatch):
    """Screening in 8 bits would change the fourth digit of a score, and a random model has many ties that close."""
    monkeypatch.setattr(screen, "quantises_by_row", lambda _: False)


@pytest.mark.parametrize("names", ENSEMBLES, ids=str)
def test_with_no_lag_too_large_it_is_the_exact_search_as_sentences_come_and_go(names, rows, in_float32):
    models, examples = models_of(names), random_document(11, 12)
    found = generator_of(models, 12, prune=NO_LAG, batch_size=4, **LIMITS).decode(examples)
    assert rows and max(rows) <= 4 * 3
    assert_same(found, generator_of(models, 12, **LIMITS).decode(examples))


@pytest.mark.parametrize("options", [{"beam_size": 1}, {"beam_size": 9}, {"len_penalty": 0.3}, {"unk_penalty": 2.0}])
def test_it_follows_fairseqs_options(options, in_float32):
    models, examples = models_of(["sentence"]), random_document(6, 12)
    pruned, exact = (generator_of(models, 12, prune=prune, **options) for prune in (NO_LAG, 0))
    assert_same(pruned.decode(examples), exact.decode_like_fairseq(examples))


def test_an_untrained_window_limits_and_votes_act_as_in_the_exact_search(in_float32):
    (model,), rng = models_of(["t5"]), random.Random(0)
    set_window(model, 1)
    examples = with_voters(random_document(14, 12), (0.0, *SAFE_GATE[1:]))
    for example in examples:
        start, first, second = (tuple(rng.choices(range(9, 12), k=size)) for size in (2, 2, 1))
        example.limits = rng.choice([Limits(), Limits((first, second)), Limits((), start, (first, second))])
    found = generator_of([model], 12, prune=NO_LAG, batch_size=12).decode(examples)
    assert_same(found, generator_of([model], 12).decode(examples))


@pytest.mark.parametrize("names", [["fconv"], ["sentence", "attention", "window"]], ids=str)
def test_each_member_has_its_own_votes(names, in_float32):
    models, examples = models_of(names), with_voters(random_document(20, 12), (0.0, *SAFE_GATE[1:]), len(names))
    found = generator_of(models, 12, prune=NO_LAG, batch_size=16, **LIMITS).decode(examples)
    assert_same(found, generator_of(models, 12, **LIMITS).decode(examples))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("names", [["sentence"], ["t5, window"], ["fconv"], ["sentence", "sentence"]], ids=str)
def test_shrinking_rows_masked_beams_and_graphs_drop_the_same_hypotheses(names, device, monkeypatch, in_float32):
    monkeypatch.setattr(graphed_search, "LEAST_SENTENCES", 1)
    models, examples = models_of(names), random_document(9, 12)
    examples[4].keeps_its_beam = True
    exact = generator_of(models, 12, **LIMITS).decode(examples)
    found = generator_of(models, 12, prune=0.1, **LIMITS).decode(examples)
    assert sum(map(len, found)) < sum(map(len, exact))
    assert_same(found[4:5], exact[4:5])
    monkeypatch.setattr(ScorerFactory, "can_shrink", False)
    for cuda_graphs in (False, True):
        there = generator_of([model.to(device) for model in models], 12, prune=0.1, cuda_graphs=cuda_graphs, **LIMITS)
        assert_same(there.decode(examples), found)


def test_a_pruned_step_is_recorded_and_replayed_on_the_pretend_gpu(in_float32):
    def check():
        (model,), examples = models_of(["t5, window"]), random_document(7, 12)
        expected = generator_of([model], 12, prune=0.1, **LIMITS).decode(examples)
        for cuda_graphs in (False, True):
            there = generator_of([model.cuda()], 12, prune=0.1, cuda_graphs=cuda_graphs, **LIMITS)
            assert_same(there.decode(examples), expected)

    on_the_gpu(check)


def test_dropped_hypotheses_have_no_rows_and_the_least_margin_is_greedy(rows):
    models, examples = models_of(["sentence"]), random_document(9, 12)
    found = generator_of(models, 12, prune=1e-6).decode(examples)
    assert best_tokens(found) == best_tokens(generator_of(models, 12, beam_size=1).decode(examples))
    assert sum(rows) == sum(map(len, best_tokens(found)))


def test_waiting_sentences_keep_the_batch_full(rows):
    generator_of(models_of(["sentence"]), 12, prune=1e-6, batch_size=8, **LIMITS).decode(random_document(80, 12))
    before_the_end = rows[:-20]
    assert max(rows) == 8 and sum(before_the_end) > 7 * len(before_the_end) > 0


@pytest.mark.parametrize("name", FAST)
def test_a_line_does_not_depend_on_its_batch(name):
    generator, examples = generator_of(models_of([name], 700), 700, prune=0.5, **LIMITS), random_document(7, 700)
    assert_same(generator.decode(examples), [generator.decode([example])[0] for example in examples])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors scale a whole batch")
@pytest.mark.parametrize("name", ["sentence", "t5, window", "attention with output"])
def test_nor_does_it_in_8_bits_which_magnify_a_last_digit(name):
    generator = generator_of(models_of([name], 700), 700, prune=0.5, int8=True, **LIMITS)
    examples = random_document(20, 700)
    assert_same(generator.decode(examples), [generator.decode([example])[0] for example in examples])


@pytest.mark.parametrize("names", [["sentence"], ["t5"], ["fconv"], ["sentence", "post-norm"]], ids=str)
def test_scores_from_the_short_list_are_the_models_own(names):
    models, examples = models_of(names, 2000), random_document(5, 2000)
    found = [best for best, *_ in generator_of(models, 2000, prune=1.0).decode(examples)]
    written = [replace(each, target=best["tokens"].numpy()) for each, best in zip(examples, found, strict=True)]
    for scores, best in zip(target_log_probs(models, written), found, strict=True):
        torch.testing.assert_close(best["positional_scores"], scores, atol=0.02, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_screening_finds_any_token_of_the_vocabulary(seed, monkeypatch):
    monkeypatch.setattr(screen, "_SCORES_AT_ONCE", 100_000)
    torch.manual_seed(seed)
    layer, nothing = torch.nn.Linear(64, 1013).requires_grad_(False), torch.zeros(0, dtype=torch.long)
    features = 50 * layer.weight
    features[:, 3], layer.weight[:, 3] = 500, 2 + layer.weight[:, 3] / 500  # An outlier, as T5 has them.
    likeliest = screen.Screen(layer, 1013)(features, nothing.view(1013, 0), nothing, 10).likeliest
    best = layer(features).topk(4).indices
    assert best[:, 0].tolist() == list(range(1013)) and best[:, :, None].eq(likeliest[:, None]).any(2).all()


def test_a_token_that_limits_demand_is_written_however_unlikely():
    models, (example,) = models_of(["sentence"], 2000), random_document(1, 2000)
    first = torch.stack(target_log_probs(models, [replace(example, target=[token]) for token in range(4, 300)]))
    example.limits = Limits(start=(4 + int(first.argmin()),))
    ((best, *_),) = generator_of(models, 2000, prune=0.5).decode([example])
    assert best["tokens"][0] == example.limits.start[0]
    assert best["positional_scores"][0].item() == pytest.approx(first.min().item(), abs=0.02)


def test_a_very_wide_beam_holds_few_sentences_and_scores_as_well():
    models, examples = models_of(["sentence"], 700), random_document(8, 700)
    wide, narrow = (generator_of(models, 700, prune=1.0, beam_size=beam, max_len_b=3) for beam in (600, 1))
    assert wide.batch_size * 600 <= 6144
    for (best, *_), (greedy,) in zip(wide.decode(examples), narrow.decode(examples), strict=True):
        assert best["score"] >= greedy["score"] - 1e-3


def test_a_decoder_beyond_the_fast_path_is_pruned_too():
    models, examples = models_of(["beyond the fast path"]), random_document(5, 12)
    greedy = generator_of(models, 12, beam_size=1).decode(examples)
    assert_same(generator_of(models, 12, prune=1e-6).decode(examples), greedy)


@pytest.mark.parametrize("types", [30, 1024])
def test_a_model_of_nans_is_an_error(types):
    model = lively("sentence", types)
    model.decoder.layer_norm.weight.data.fill_(float("nan"))
    with pytest.raises(UserError, match="diverged"):
        generator_of([model], types, prune=1.0).decode(random_document(2))


@pytest.mark.parametrize("options", [{"prune": -1}, {"prune": float("nan")}, {"prune": 1, "temperature": 2}], ids=str)
def test_a_margin_that_cannot_work_is_refused(options):
    with pytest.raises(UserError, match="--prune"):
        generator_of(models_of(["sentence"]), 12, **options)


def test_sentences_that_are_submitted_later_join_the_running_search_with_their_own_limits_and_votes(in_float32):
    models, plain = models_of(["window"]), random_document(18, 12)
    examples = plain[:6] + with_voters(plain, (0.0, *SAFE_GATE[1:]))[6:]
    examples[-1].limits, examples[-2].source = Limits(start=(7, 8)), np.tile(examples[-2].source, 9)
    generator = generator_of(models, 12, prune=0.5, **LIMITS)
    flow, found, most_open = generator.flow(), {}, 0
    for start in range(0, len(examples), 3):
        flow.submit(examples[start : start + 3])
        most_open = max(most_open, start + 3 - len(found))
        found |= flow.collect()
    while len(found) < len(examples):
        found |= flow.collect()
    assert most_open > 3
    assert_same([found[ticket] for ticket in range(len(examples))], [generator.decode([each])[0] for each in examples])
