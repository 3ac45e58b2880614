"""Low-rank adapters (Hu et al. 2022), and trainable rows in a frozen table of tokens.

Each keeps its frozen `weight` under the usual name, and its change beside it. Only a model in training has them: any
other adds the changes to the weights as it loads them.
"""

from collections.abc import Mapping, MutableMapping, Sequence

import torch
import torch.nn.functional as F
from fairseq.modules import MultiheadAttention
from fairseq.modules.transformer_layer import TransformerDecoderLayerBase, TransformerEncoderLayerBase
from torch import Tensor, nn


class AdaptedLinear(nn.Linear):
    """Computes with `weight + lora_up @ lora_down`."""

    lora_down: nn.Parameter
    lora_up: nn.Parameter

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows) + F.linear(F.linear(rows, self.lora_down), self.lora_up)


class AdaptedEmbedding(nn.Embedding):
    """`row_change` is added to the rows that `new_rows` lists."""

    new_rows: Tensor
    row_change: nn.Parameter

    def forward(self, tokens: Tensor) -> Tensor:
        slots = torch.bucketize(tokens.contiguous(), self.new_rows).clamp(max=len(self.new_rows) - 1)
        is_new = self.new_rows[slots] == tokens
        return super().forward(tokens) + F.embedding(slots, self.row_change) * is_new[..., None]


class AdaptedOutput(nn.Linear):
    """The same for an output layer."""

    new_rows: Tensor
    row_change: nn.Parameter

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows).index_add(-1, self.new_rows, F.linear(rows, self.row_change))


def whole_weight(layer: nn.Linear) -> Tensor:
    """With any change added."""
    if isinstance(layer, AdaptedLinear):
        return layer.weight.addmm(layer.lora_up, layer.lora_down)
    if isinstance(layer, AdaptedOutput):
        return layer.weight.index_add(0, layer.new_rows, layer.row_change)
    return layer.weight


def add_adapters(model: nn.Module, rank: int, new_rows: Mapping[str, Sequence[int]]) -> None:
    """To each frozen matrix of attention and feed-forward layers. `new_rows` maps a table's weight, by any of its
    names, to the rows that should learn."""
    for module in list(model.modules()):
        matrices = []
        if isinstance(module, MultiheadAttention):
            matrices = [module.q_proj, module.k_proj, module.v_proj, module.out_proj]
            module.skip_embed_dim_check = True  # Or fairseq would read their weights, and never call them.
        elif isinstance(module, TransformerEncoderLayerBase | TransformerDecoderLayerBase):
            matrices = [module.fc1, module.fc2]
        for layer in (layer for layer in matrices if not layer.weight.requires_grad):
            layer.__class__ = AdaptedLinear
            layer.lora_down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5)
            layer.lora_up = nn.Parameter(torch.zeros(layer.out_features, rank))
    tables: dict[Tensor, Sequence[int]] = {model.get_parameter(name): rows for name, rows in new_rows.items() if rows}
    changes = {weight: nn.Parameter(weight.new_zeros(len(rows), weight.size(1))) for weight, rows in tables.items()}
    for module in model.modules():
        if isinstance(module, nn.Embedding | nn.Linear) and module.weight in tables:
            module.__class__ = AdaptedEmbedding if isinstance(module, nn.Embedding) else AdaptedOutput
            module.register_buffer("new_rows", torch.tensor(sorted(tables[module.weight])))
            module.row_change = changes[module.weight]


def has_adapters(model: nn.Module) -> bool:
    return any(isinstance(module, AdaptedLinear | AdaptedEmbedding) for module in model.modules())


def stored_new_rows(weights: Mapping[str, Tensor]) -> dict[str, list[int]]:
    """The `new_rows` with which a checkpoint's adapters were added."""
    names = [name for name in weights if name.endswith(".new_rows")]
    return {name.removesuffix("new_rows") + "weight": weights[name].tolist() for name in names}


def merge_adapters(weights: MutableMapping[str, Tensor]) -> None:
    """Turn a checkpoint's weights into those of a model without adapters. No tensor is changed in place."""
    for name in list(weights):
        module, _, kind = name.rpartition(".")
        if kind == "lora_up":
            change = weights.pop(name).float() @ weights.pop(f"{module}.lora_down").float()
            weights[f"{module}.weight"] = weights[f"{module}.weight"] + change
        elif kind == "row_change":
            rows, change = weights.pop(f"{module}.new_rows"), weights.pop(name)
            weights[f"{module}.weight"] = weights[f"{module}.weight"].index_add(0, rows, change)
