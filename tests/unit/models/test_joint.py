"""Joint training, against the equations and tables of Zhang et al. (2020)."""

import pytest
import torch

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from support.models import build, languages_of, neighbour, random_document, sentence_loss, task_of
from support.samples import JOINT


@pytest.mark.parametrize(
    ("sides", "given", "expected"),
    [
        ("both", (None, None), (0.5, 0.3)),
        ("prev", (None, None), (0.5, 0)),
        ("next", (None, None), (0, 0.5)),
        ("both", (0.2, 0.9), (0.2, 0.9)),
    ],
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_the_loss_is_equation_1(sides, given, expected, is_packed):
    model = build(JOINT, context_sides=sides).train()
    model.trains_packed = is_packed
    examples = random_document(3) + random_document(1, seed=1)
    criterion = MultiDecoderCrossEntropy(task_of(languages_of()), 0.1, *given)
    loss, sample_size, _ = criterion(model, model.batch_format.collate(examples))
    total = sum(sentence_loss(model.encoder, model.decoder, e.source, e.target, 0.1) for e in examples)
    for name, weight in zip(("prev", "next"), expected, strict=True):
        assert hasattr(model, f"{name}_decoder") == bool(weight)
        for e in examples if weight else []:
            total += weight * sentence_loss(
                model.encoder, getattr(model, f"{name}_decoder"), e.source, neighbour(e, name), 0.1
            )
    assert loss.item() == pytest.approx(total.item(), rel=1e-5)
    assert sample_size == sum(len(example.target) for example in examples)


def test_with_both_weights_zero_the_gradients_are_the_baselines():
    joint, baseline = build(JOINT), build("sentence_transformer_tiny", seed=1)
    assert not joint.load_state_dict(baseline.state_dict(), strict=False).unexpected_keys
    for model in (joint, baseline):
        criterion = MultiDecoderCrossEntropy(task_of(languages_of()), 0.1, 0.0, 0.0)
        criterion(model.train(), model.batch_format.collate(random_document(5)))[0].backward()
    for name, parameter in baseline.named_parameters():
        torch.testing.assert_close(joint.get_parameter(name).grad, parameter.grad, atol=1e-5, rtol=1e-4)


def test_a_batch_of_lone_sentences_still_reaches_every_parameter():
    """Otherwise training on several devices stops."""
    model = build(JOINT).train()
    criterion = MultiDecoderCrossEntropy(task_of(languages_of()))
    criterion(model, model.batch_format.collate(random_document(1)))[0].backward()
    assert all(parameter.grad is not None and parameter.grad.isfinite().all() for parameter in model.parameters())


def test_the_baseline_and_step_two_have_table_9s_parameters():
    with torch.device("meta"):
        baseline, joint = build("sentence_transformer", 30_000), build("joint_skip_thought_transformer", 30_000)
    kept = [p for name, p in joint.named_parameters() if name.startswith(("encoder.", "decoder."))]
    assert sum(p.numel() for p in baseline.parameters()) == sum(p.numel() for p in kept) == 90_218_496
    assert joint.prev_decoder.embed_tokens is joint.next_decoder.embed_tokens is joint.encoder.embed_tokens
