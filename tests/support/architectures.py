"""One row for each kind of model, and the checks that several tests run on every row."""

from dataclasses import replace

import pytest
import torch
from fairseq.utils import apply_to_sample

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.models.document_model import can_train_packed
from fairseq_docnmt.training.graphed_steps import GraphedSteps
from fairseq_docnmt.translation.generator import DocumentGenerator
from support.models import build, languages_of, random_document, task_of

POST_NORM = {"encoder_normalize_before": False, "decoder_normalize_before": False}
T5 = {"encoder_positions": "relative", "decoder_positions": "relative", "relative_buckets": 8, "relative_distance": 9}
T5 |= {"rms_epsilon": 1e-6, "biases": False, "gated": True, "head_width": 8, "output_bias": True}
MARIAN = {"encoder_positions": "marian", "decoder_positions": "marian", "activation": "swish", "output_bias": True}
MODELS = {
    "sentence": ("sentence_transformer_tiny", {}),
    "post-norm": (
        "sentence_transformer_tiny",
        {**POST_NORM, "decoder_learned_pos": True, "layernorm_embedding": True, "activation_fn": "gelu"},
    ),
    "joint": ("joint_skip_thought_transformer_tiny", {"share_all_embeddings": True}),
    "context encoder": ("context_encoder_transformer_tiny", {}),
    "explicit": ("explicit_context_transformer_tiny", {}),
    "attention": ("context_attention_transformer_tiny", {}),
    "attention, post-norm": ("context_attention_transformer_tiny", POST_NORM),
    "concat": ("sentence_transformer_tiny", {"concat": (2, 0)}),
    "both concatenated": ("joint_skip_thought_transformer_tiny", {"concat": (1, 2), "predict_target": True}),
    "attention with output": ("context_attention_transformer_tiny", {"concat": (0, 1), "decoder_learned_pos": True}),
    "narrow embeddings": (
        "sentence_transformer_tiny",
        {"decoder_output_dim": 32, "no_token_positional_embeddings": True},
    ),
    "t5": ("sentence_transformer_tiny", {"parts": T5}),
    "t5, concatenated": ("joint_skip_thought_transformer_tiny", {"parts": T5, "concat": (1, 1)}),
    "marian, concatenated": ("sentence_transformer_tiny", {**POST_NORM, "parts": MARIAN, "concat": (1, 1)}),
    "window": ("sentence_transformer_tiny", {"window": 2}),
    "t5, window": ("sentence_transformer_tiny", {"parts": T5, "window": 1}),
    "beyond the fast path": ("sentence_transformer_tiny", {"cross_self_attention": True}),
    "fconv": (
        "fconv_chained_tiny",
        {
            "encoder_layers": "[(16, 3)] * 2",
            "decoder_layers": "[(16, 3), (32, 1), (32, 2)]",
            "encoder_embed_dim": 8,
            "decoder_embed_dim": 8,
        },
    ),
}
PREDICTORS = {
    "skip-thought": ("skip_thought_transformer_tiny", {}),
    "skip-thought, one encoder": ("skip_thought_transformer_tiny", {"share_context_encoder": True}),
}
"""Models that train but do not translate."""


def lively(name, types=30, seed=0, **changes):
    """With noise in every weight, so that none is silent, and with outputs of many lengths."""
    arch, settings = {**MODELS, **PREDICTORS}[name]
    model = build(arch, types, seed, **{**settings, **changes})
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
    return model


def generator_of(models, types=30, **options):
    for model in models:
        model.make_generation_fast_()
    return DocumentGenerator(
        models, languages_of(types).target.dictionary, **{"beam_size": 3, "max_len_b": 12, **options}
    )


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert [h["tokens"].tolist() for h in ours] == [h["tokens"].tolist() for h in theirs]
        for one, other in zip(ours, theirs, strict=True):
            torch.testing.assert_close(one["score"], other["score"], atol=1e-4, rtol=1e-4)
            torch.testing.assert_close(one["positional_scores"], other["positional_scores"], atol=2e-4, rtol=1e-4)


PACKED = [name for name in {**MODELS, **PREDICTORS} if name != "beyond the fast path"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def assert_gradients_agree(name, device):
    """fairseq's layers, the packed path and a graph give the same loss and gradients."""
    model, criterion = lively(name).to(device).train(), MultiDecoderCrossEntropy(task_of(languages_of()), 0.1)
    assert can_train_packed(model)
    graphed = GraphedSteps(model, criterion, criterion)

    def eager(sample):
        loss, _, logged = criterion(model, sample)
        loss.backward()
        return logged

    for seed in (0, 1):  # The second batch reuses the first one's graph.
        examples = random_document(5, seed=seed)
        examples = examples if model.spec.translates else [replace(example, target=None) for example in examples]
        sample = apply_to_sample(lambda tensor: tensor.to(device), model.batch_format.collate(examples))
        results = []
        for model.trains_packed, step in (
            (False, eager),
            (True, eager),
            (True, lambda sample: graphed(sample, False)[2]),
        ):
            model.zero_grad()
            results.append(
                (step(sample), {name: p.grad.clone() for name, p in model.named_parameters() if p.requires_grad})
            )
        for result in results[1:]:
            torch.testing.assert_close(result, results[0], atol=2e-4, rtol=2e-4)
