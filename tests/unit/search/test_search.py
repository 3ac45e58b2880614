"""Every architecture, untrained, through our search, fairseq's search and the scorer."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from fairseq.models import ARCH_MODEL_REGISTRY

from fairseq_docnmt import UserError
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.reference_scores import target_log_probs
from fairseq_docnmt.search.steppers import StockStepper
from support.architectures import MODELS, PREDICTORS, assert_same, generator_of, lively
from support.models import random_document


def test_every_registered_model_has_a_row():
    ours = {kind for kind in ARCH_MODEL_REGISTRY.values() if kind.__module__.startswith("fairseq_docnmt.")}
    assert {ARCH_MODEL_REGISTRY[arch] for arch, _ in (*MODELS.values(), *PREDICTORS.values())} == ours


@pytest.mark.parametrize("names", [[name] for name in MODELS] + [list(MODELS)], ids=str)
def test_our_search_fairseqs_search_and_scoring_agree(names):
    models, examples = [lively(name, 12, seed) for seed, name in enumerate(names)], random_document(9, 12)
    generator = generator_of(models, 12)
    found = generator.decode(examples)
    assert_same(found, generator.decode_like_fairseq(examples))
    hypotheses = [
        replace(example, target=best[0]["tokens"].numpy()) for example, best in zip(examples, found, strict=True)
    ]
    for scores, best in zip(target_log_probs(models, hypotheses), found, strict=True):
        assert scores.mean().item() == pytest.approx(best[0]["score"].item(), abs=1e-4)


@pytest.mark.parametrize("types", [7, 700, 1024])
@pytest.mark.parametrize(
    "options", [{"beam_size": 1}, {"len_penalty": 0.3, "min_len": 4}, {"normalize_scores": False, "unk_penalty": 2.0}]
)
def test_our_search_follows_fairseqs_options(types, options):
    generator, examples = generator_of([lively("sentence", types)], types, **options), random_document(8, types)
    assert_same(generator.decode(examples), generator.decode_like_fairseq(examples))


@pytest.mark.parametrize("name", MODELS)
def test_a_translation_depends_on_neither_batch_nor_padding_side(name):
    model, examples = lively(name), random_document(6)
    generator = generator_of([model], max_len_a=1.5, max_len_b=1)
    together = generator.decode(examples)
    assert_same(together, [generator.decode([example])[0] for example in examples])
    model.batch_format = replace(model.batch_format, left_pad_source=False)
    assert_same(together, generator.decode(examples))


@pytest.mark.parametrize(
    ("name", "seen"),
    [
        ("sentence", ""),
        ("context encoder", ""),
        ("explicit", "1+"),
        ("attention", "12"),
        ("concat", "12"),
        ("window", "12"),
        ("t5, window", "1"),
    ],
)
def test_each_model_reads_exactly_its_neighbours(name, seen):
    model, example, other = lively(name), random_document(6)[4], random_document(1, seed=5)[0].source
    changed = {"+": replace(example, source_after=other)}
    for distance in (1, 2, 3):
        before = [other if index == 4 - distance else ids for index, ids in enumerate(example.source_before)]
        changed[str(distance)] = replace(example, source_before=before)
    (original,) = target_log_probs([model], [example])
    assert {
        key for key, new in changed.items() if not torch.equal(target_log_probs([model], [new])[0], original)
    } == set(seen)


@pytest.mark.parametrize("types", [30, 1024])
def test_a_model_of_nans_is_an_error(types):
    model = lively("sentence", types)
    model.decoder.layer_norm.weight.data.fill_(float("nan"))
    with pytest.raises(UserError, match="diverged"):
        generator_of([model], types).decode(random_document(2))


def test_two_lanes_give_what_one_does_and_leave_the_threads_as_they_were():
    # In a process of its own, since this one forks and so must never start OpenMP's threads.
    script = """
import threading, torch
from support.architectures import assert_same, generator_of, lively
from support.models import random_document
from fairseq_docnmt.search.beam import BeamSearch

seen, run = [], BeamSearch.run
BeamSearch.run = lambda *args: seen.append((threading.get_ident(), torch.get_num_threads())) or run(*args)
names, examples = ["sentence", "attention with output", "t5, window", "fconv"], random_document(43)
generator = generator_of([lively(name) for name in names], max_len_b=6)
torch.set_num_threads(2)
found = generator.decode(examples)
assert [threads for thread, threads in seen if thread != threading.get_ident()] == [1, 1], seen
later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
later.start(), later.join()
assert seen[-1] == torch.get_num_threads() == 2
torch.set_num_threads(1)
assert_same(found, generator.decode(examples))
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)


@pytest.mark.parametrize("name", MODELS)
def test_every_architecture_takes_the_fast_path(name):
    generator = generator_of([lively(name)])
    assert isinstance(generator.scorers.eager(Batch(random_document(2)), 5).members[0].stepper, StockStepper) == (
        name == "beyond the fast path"
    )
