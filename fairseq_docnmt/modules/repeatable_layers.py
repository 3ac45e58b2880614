"""A Transformer whose results for a sentence are the same to the last digit, whatever its batch.

This is for int8, whose rounding would magnify the last digit that padding changes in attention.
"""

import torch
from torch import Tensor

from fairseq_docnmt.modules.attention import attention_over
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.packing import Keys, Packing


class RepeatableLayers(PackedLayers):
    """Attends for one sentence at a time, without its padding."""

    def _attended_rows(self, packing: Packing, queries: Tensor, keys: Keys, probability: float) -> Tensor:
        batch, _, time, _ = queries.shape
        asking = [slice(0, time)] * batch if packing.is_real is None else _runs(packing.is_real)
        if keys.bias is None:
            bias, seen = None, asking if keys.is_causal else [slice(None)] * batch
        else:  # A sentence's last token sees every key that is not padding.
            bias = keys.bias.expand(batch, -1, time, -1)
            seen = _runs(bias[range(batch), 0, [own.stop - 1 for own in asking]].isfinite())
        rows = []
        for place, (own, theirs) in enumerate(zip(asking, seen, strict=True)):
            read = slice(place, place + 1), slice(None), theirs
            own_bias = None if bias is None else bias[place : place + 1, :, own, theirs]
            own_keys = Keys(keys.keys[read], keys.values[read], own_bias, is_causal=keys.is_causal)
            rows.append(attention_over(queries[place : place + 1, :, own], own_keys, probability)[0].transpose(0, 1))
        return torch.cat(rows).flatten(1)


def _runs(is_real: Tensor) -> list[slice]:
    """Return each row's range, for padding on either side."""
    starts = is_real.int().argmax(1)
    return list(map(slice, starts.tolist(), (starts + is_real.sum(1)).tolist()))
