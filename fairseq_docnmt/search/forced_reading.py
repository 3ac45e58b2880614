"""A decoder's features when it is fed known translations."""

import torch

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.allow_lists import can_pack
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.members import device_of, format_of
from fairseq_docnmt.search.output_layer import inputs_of, output_layer_of


def target_features(model: Model, batch: Batch, layers: PackedLayers) -> torch.Tensor:
    """Return the input of the output layer at each token of the targets, for any Transformer or fconv."""
    if can_pack(model) and not format_of(model).left_pad_target:
        return packed_features(model, batch, layers)
    inputs, is_scored, _ = decoder_input(model, batch)
    with inputs_of(output_layer_of(model)) as seen:
        model.decoder(inputs, encoder_out=batch.encode(model))
    return seen[-1][is_scored]


def packed_features(model: Model, batch: Batch, layers: PackedLayers) -> torch.Tensor:
    """Return the input of the output layer at each token of the targets: (tokens, width)."""
    inputs, is_scored, sentences = decoder_input(model, batch)
    rows, packing = layers.decode(model.decoder, inputs, batch.encode_packed(layers, model), sentences)
    return rows[packing.pack(is_scored)]


def decoder_input(model: Model, batch: Batch) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
    """Return the decoder's tokens, the places that are scored and, in a window, each place's sentence."""
    device = device_of(model)
    inputs, targets, is_context, sentences = format_of(model).decoder_tokens(batch.examples)
    is_scored = targets.ne(PAD) & ~is_context
    return inputs.to(device), is_scored.to(device), None if sentences is None else sentences.to(device)
