"""The probability that an ensemble gives to known translations."""

from collections.abc import Sequence
from typing import Any

import torch

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import EOS, PAD
from fairseq_docnmt.modules.packed_layers import PackedLayers, can_pack
from fairseq_docnmt.search.generator import examples_of
from fairseq_docnmt.search.members import (
    Hypothesis,
    device_of,
    encode,
    encode_packed,
    format_of,
    hypothesis,
    longest_first,
    mean_probability,
)


@torch.no_grad()
def target_log_probs(models: Sequence[Any], examples: Sequence[Example]) -> list[torch.Tensor]:
    """For each example, the natural log-probability of each token of its target."""

    def score(ordered: list[Example]) -> Sequence[torch.Tensor]:
        flat = mean_probability([_member_log_probs(model, ordered) for model in models]).cpu()
        return flat.split([example.target_length for example in ordered])

    return longest_first(score, examples)


def _member_log_probs(model: Any, examples: Sequence[Example]) -> torch.Tensor:
    inputs, targets, is_context = (t.to(device_of(model)) for t in format_of(model).decoder_tokens(examples))
    is_scored = targets.ne(PAD) & ~is_context
    if can_pack(model) and not format_of(model).left_pad_target:
        layers = PackedLayers()
        rows, packing = layers.decode(model.decoder, inputs, encode_packed(layers, model, examples))
        logits = model.decoder.output_projection(rows[packing.pack(is_scored)])
        return logits.log_softmax(1, torch.float32).gather(1, targets[is_scored][:, None])[:, 0]
    output = model.decoder(inputs, encoder_out=encode(model, examples))
    log_probs = model.get_normalized_probs(output, log_probs=True, sample=None)
    return log_probs.gather(2, targets[:, :, None])[:, :, 0][is_scored]


class ReferenceScorer:
    """fairseq-generate's --score-reference."""

    eos = EOS

    def generate(self, models: Sequence[Any], sample: dict[str, Any], **_: Any) -> list[list[Hypothesis]]:
        examples = examples_of(sample, models)
        return [
            [hypothesis(torch.as_tensor(example.target), scores, scores.mean())]
            for example, scores in zip(examples, target_log_probs(models, examples), strict=True)
        ]
