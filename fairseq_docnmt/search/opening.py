"""What a Transformer reads before it writes: the source, any context, and any earlier output."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_docnmt.data.batches import CURRENT_SENTENCE
from fairseq_docnmt.data.languages import EOS, PAD
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.packed_layers import Memories, PackedLayers, SelfKeys, causal_keys, within_sentences
from fairseq_docnmt.modules.packing import Keys, Packing, States
from fairseq_docnmt.modules.positions import AnchoredPositions
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.members import device_of, format_of


class Opening(NamedTuple):
    memories: Memories
    own: list[tuple[Tensor, Tensor]]
    """For each layer, the keys and values of the forced tokens but the last: (sentences, heads, time, width / heads)."""
    is_forced: Tensor
    """(sentences, time): which of those are not padding."""
    first_tokens: Tensor
    """Each sentence's last forced token, which its first step reads."""
    offsets: Tensor
    """The position of that token."""


def read_opening(model: Model, batch: Batch, layers: PackedLayers) -> Opening:
    decoder, encoded = model.decoder, batch.encode_packed(layers, model)
    memories, leading = layers.memories(decoder, encoded), batch.leading_tokens(model)
    offsets = leading.ne(PAD).sum(1) - 1
    first_tokens = leading.gather(1, offsets[:, None])[:, 0]
    prefix = leading.scatter(1, offsets[:, None], PAD)[:, :-1]
    nothing = memories[0][1].keys[:, :, :0]
    own, embed = [(nothing, nothing)] * len(memories), decoder.embed_positions
    if time := prefix.size(1):
        packing = Packing.of(prefix)
        positions = None if embed is None else packing.pack(embed(leading)[:, :-1])
        embedded = States(layers.embed_rows(decoder, packing.pack(prefix), positions), packing)
        seen = memories
        if encoded.sentences is not None:
            written = format_of(model).target_sentences(batch.examples)[:, :time].to(prefix.device)
            seen = within_sentences(memories, encoded.sentences, written)
        layers.run_decoder(decoder, embedded, seen, partial(_keep, own, causal_keys(decoder, time)))
    if encoded.sentences is not None:
        memories = within_sentences(memories, encoded.sentences, torch.full_like(leading[:, :1], CURRENT_SENTENCE))
    if isinstance(embed, AnchoredPositions):
        offsets.fill_(embed.framing - 1)
    return Opening(memories, own, prefix.ne(PAD), first_tokens, offsets)


def position_table(model: Model, length: int | None) -> Tensor | None:
    """Return the decoder's embeddings of so many positions, or of all. None if it has only relative ones."""
    embed, most = model.decoder.embed_positions, model.decoder.max_positions()
    if embed is None:
        return None
    return embed(torch.full((1, min(length or most, most)), EOS, device=device_of(model)))[0]


def _keep(own: list[tuple[Tensor, Tensor]], causal: SelfKeys, layer: int, keys: Tensor, values: Tensor) -> Keys:
    own[layer] = keys, values
    return causal(layer, keys, values)
