"""Attention as T5 has it (Raffel et al. 2020): no biases, heads of any width, and relative positions."""

import math

import torch
from fairseq.modules import MultiheadAttention
from torch import Tensor, nn


class RelativeBias(nn.Module):
    """What each head adds to a score, by the distance of its two tokens. One table serves all layers of a stack."""

    bucket_of: Tensor

    def __init__(self, heads: int, buckets: int, max_distance: int, looks_ahead: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(buckets, heads))
        self.max_distance = max_distance
        offsets = torch.arange(-max_distance, max_distance + 1)
        each_way = buckets // 2 if looks_ahead else buckets
        distances = offsets.abs() if looks_ahead else (-offsets).clamp(min=0)
        # Half of the buckets hold one distance each. The others grow on a logarithmic scale.
        near = each_way // 2
        growth = (distances.clamp(min=1) / near).log() / math.log(max_distance / near) * (each_way - near)
        bucket_of = torch.where(distances < near, distances, (near + growth.long()).clamp(max=each_way - 1))
        self.register_buffer("bucket_of", bucket_of + looks_ahead * each_way * (offsets > 0), persistent=False)

    def forward(self, offsets: Tensor) -> Tensor:
        """From (..., keys) places of keys less those of their queries, to (..., keys, heads)."""
        buckets = self.bucket_of[offsets.clamp(-self.max_distance, self.max_distance) + self.max_distance]
        return nn.functional.embedding(buckets, self.weight)

    def between(self, queries: int, keys: int) -> Tensor:
        """(heads, queries, keys), where the queries are the last of the keys."""
        places = torch.arange(keys, device=self.weight.device)
        return self(places - places[-queries:, None]).permute(2, 0, 1)


class T5Attention(MultiheadAttention):
    """Scores are scaled as in fairseq. T5 does not scale them, so importing folds the factor into the queries."""

    def __init__(
        self, like: MultiheadAttention, heads: int, head_width: int, relative_bias: RelativeBias | None
    ) -> None:
        inner = heads * head_width
        roles = {"self_attention": like.self_attention, "encoder_decoder_attention": like.encoder_decoder_attention}
        super().__init__(inner, heads, dropout=like.dropout_module.p, bias=False, **roles)
        widths = (like.embed_dim, like.kdim, like.vdim)
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(width, inner, bias=False) for width in widths)
        self.out_proj = nn.Linear(inner, like.embed_dim, bias=False)
        self.reset_parameters()
        self.relative_bias = relative_bias
        self.skip_embed_dim_check = True  # This also keeps fairseq from torch's fused attention, which has no hook.

    def apply_sparse_mask(self, attn_weights: Tensor, tgt_len: int, src_len: int, bsz: int) -> Tensor:
        """fairseq's hook on the scores, which are (batch * heads, queries, keys)."""
        if self.relative_bias is None:
            return attn_weights
        return attn_weights + self.relative_bias.between(tgt_len, src_len).repeat(bsz, 1, 1)


def relative_bias_of(stack: nn.Module) -> RelativeBias | None:
    return next((getattr(layer.self_attn, "relative_bias", None) for layer in stack.layers), None)  # type: ignore[union-attr]
