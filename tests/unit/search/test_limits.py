"""A search within limits: runs of tokens that are forbidden, and a start that is given."""

import random
from dataclasses import replace

import pytest

from fairseq_docnmt.data.examples import Limits
from fairseq_docnmt.search.reference_scores import target_log_probs
from support.architectures import assert_same, generator_of, lively
from support.models import random_document


def holds(tokens, run):
    return any(tuple(tokens[place : place + len(run)]) == run for place in range(len(tokens)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("names", [["sentence"], ["sentence", "both concatenated"]], ids=str)
def test_every_search_keeps_each_sentence_within_its_own_limits_at_the_models_own_scores(names, seed):
    rng, models = random.Random(seed), [lively(name, 12, seed) for name in names]
    generator, examples = generator_of(models, 12), random_document(6, 12, seed=seed)
    free = generator.decode(examples)
    for place, (example, (best, *_)) in enumerate(zip(examples, free, strict=True)):
        tokens = tuple(best["tokens"].tolist()[:-1])
        start, first, second = (tuple(rng.choices(range(4, 12), k=size)) for size in (2, 2, 1))
        kinds = (Limits(), Limits(forbidden=(tokens[:2], tokens[-1:])), Limits((), start, (first, second)))
        example.limits = kinds[place % 3]
    found = generator.decode(examples)
    assert_same(found, generator.decode_like_fairseq(examples))
    assert_same(found, generator_of(models, 12, cuda_graphs=True).decode(examples))
    assert_same(found[::3], free[::3])
    for example, hypotheses in zip(examples, found, strict=True):
        limits = example.limits
        for tokens in (tuple(each["tokens"].tolist()) for each in hypotheses):
            assert not any(holds(tokens, run) for run in limits.forbidden)
            starts = [limits.start + choice for choice in limits.then_one_of or [()]]
            assert any(tokens[: len(start)] == start for start in starts)
        (scores,) = target_log_probs(models, [replace(example, target=hypotheses[0]["tokens"].numpy())])
        assert scores.mean().item() == pytest.approx(hypotheses[0]["score"].item(), abs=1e-4)


def test_a_ban_that_is_lifted_holds_for_the_first_tokens_only():
    generator, (example, *_) = generator_of([lively("sentence", 12)], 12), random_document(1, 12)
    example.limits = Limits(tuple((token,) for token in range(12) if token != 5), lifted_after=2)
    tokens = [each["tokens"].tolist() for each in generator.decode([example])[0]]
    assert all(each[:2] == [5, 5] for each in tokens) and any(each[2] != 5 for each in tokens)
