"""What the fast paths and the exporters compute.

They read a model's weights and never call its `forward`, so they would silently leave out any part that they do not
know. Each has a list here, and a model with anything else goes to fairseq's own code, or is refused by name.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from fairseq import modules as stock
from fairseq.models import fconv
from fairseq.models.transformer import TransformerDecoderBase, TransformerEncoderBase, TransformerModelBase
from fairseq.modules.transformer_layer import TransformerDecoderLayerBase, TransformerEncoderLayerBase
from torch import nn
from torch.nn.utils.weight_norm import WeightNorm

from fairseq_docnmt.modules.adapters import AdaptedEmbedding, AdaptedLinear, AdaptedOutput
from fairseq_docnmt.modules.positions import AnchoredPositions, MarianPositions
from fairseq_docnmt.modules.t5_attention import RelativeBias, T5Attention


@dataclass(frozen=True)
class Computed:
    """What is computed of one class of module. A subclass needs an entry of its own."""

    members: Collection[str] | None = ()
    """The names of its parameters and submodules. None: any, as in a list of layers."""
    condition: Callable[[Any], bool] = lambda module: True
    hooks: tuple[type, ...] = ()
    """The kinds of hook before its `forward` that are run."""


AllowList = Mapping[type, Computed]

_WEIGHTS = Computed({"weight", "bias"})
_STACK = {"dropout_module", "embed_tokens", "embed_positions", "layernorm_embedding", "layers", "layer_norm"}
_LAYER = {"self_attn", "self_attn_layer_norm", "fc1", "fc2", "final_layer_norm"}
_LAYER |= {"dropout_module", "activation_dropout_module"}
_ATTENTION = Computed(
    {"q_proj", "k_proj", "v_proj", "out_proj", "dropout_module"},
    lambda attention: not attention.add_zero_attn and attention.scaling == attention.head_dim**-0.5,
)
_BASICS: AllowList = {
    nn.Linear: _WEIGHTS,
    nn.Embedding: _WEIGHTS,
    stock.LearnedPositionalEmbedding: _WEIGHTS,
    nn.ModuleList: Computed(None),
    stock.FairseqDropout: Computed(condition=lambda dropout: not dropout.apply_during_inference),
}

STOCK_TRANSFORMER: AllowList = {
    **_BASICS,
    type(stock.LayerNorm(1)): _WEIGHTS,  # apex's, where it is installed
    stock.SinusoidalPositionalEmbedding: Computed(),
    stock.LayerDropModuleList: Computed(None),
    stock.MultiheadAttention: _ATTENTION,
    TransformerEncoderLayerBase: Computed(_LAYER),
    TransformerDecoderLayerBase: Computed(
        {*_LAYER, "encoder_attn", "encoder_attn_layer_norm"},
        lambda layer: layer.encoder_attn is not None and not layer.cross_self_attention,
    ),
    TransformerEncoderBase: Computed(_STACK),
    TransformerDecoderBase: Computed({*_STACK, "project_in_dim", "project_out_dim", "output_projection"}),
}

IMPORTED_TRANSFORMER: AllowList = {
    **STOCK_TRANSFORMER,
    nn.RMSNorm: _WEIGHTS,
    MarianPositions: Computed(),
    RelativeBias: _WEIGHTS,
    T5Attention: Computed({*(_ATTENTION.members or ()), "relative_bias"}, _ATTENTION.condition),
}

PACKED: dict[type, Computed] = {
    **IMPORTED_TRANSFORMER,
    AdaptedLinear: Computed({"weight", "bias", "lora_down", "lora_up"}),
    AdaptedEmbedding: Computed({"weight", "row_change"}),
    AdaptedOutput: Computed({"weight", "bias", "row_change"}),
    nn.Dropout: Computed(),
    nn.ModuleDict: Computed(None),
    AnchoredPositions: Computed(),
}
"""What `PackedLayers` computes. Our own layers and encoders join it with `@packed`."""

FCONV_DECODER: AllowList = {
    **_BASICS,
    stock.LinearizedConvolution: _WEIGHTS,
    stock.BeamableMM: Computed(),
    fconv.AttentionLayer: Computed({"in_projection", "out_projection", "bmm"}),
    fconv.FConvDecoder: Computed(
        {"dropout_module", "embed_tokens", "embed_positions", "projections", "convolutions", "attention"}
        | {"fc1", "fc2", "fc3"}
    ),
}

_NORMALISED = Computed({"weight", "weight_g", "weight_v", "bias"}, hooks=(WeightNorm,))
PACKED_FCONV: AllowList = {
    **FCONV_DECODER,
    **dict.fromkeys((nn.Linear, stock.ConvTBC, stock.LinearizedConvolution), _NORMALISED),
    fconv.FConvEncoder: Computed(
        {"dropout_module", "embed_tokens", "embed_positions", "projections", "convolutions", "fc1", "fc2"}
    ),
}
"""What `packed_fconv` computes."""

_MODEL_METHODS = ("forward", "forward_decoder", "extract_features", "output_layer", "get_normalized_probs")
_KNOWN_METHODS = ("fairseq.models.fairseq_model", "fairseq.models.transformer.", "fairseq_docnmt.models.document_model")


def packed(*further_members: str) -> Callable[[type], type]:
    """Declare that the packed path computes this class: what it computes of its base class, and these members."""

    def declare(kind: type) -> type:
        base = PACKED.get(kind.__base__ or object, Computed())
        PACKED[kind] = Computed({*(base.members or ()), *further_members}, base.condition)
        return kind

    return declare


def unlisted_part(module: nn.Module, allowed: AllowList, name: str) -> str | None:
    """The first part of `module` that is not on the list, in words; None if all are."""
    computed = allowed.get(type(module))
    if computed is None:
        return f"{name}, a {type(module).__name__}"
    if _is_intercepted(module, computed.hooks):
        return f"a hook on {name}"
    if not computed.condition(module):
        return f"an option of {name}"
    members = [*dict(module.named_parameters(recurse=False)), *dict(module.named_children())]
    if unknown := [member for member in members if computed.members is not None and member not in computed.members]:
        return f"{name}.{unknown[0]}"
    inside = (unlisted_part(child, allowed, f"{name}.{member}") for member, child in module.named_children())
    return next(filter(None, inside), None)


def unlisted_part_of_transformer(model: nn.Module, allowed: AllowList) -> str | None:
    """The same for a whole model, which may hold any number of encoders and decoders, but nothing between them."""
    if not isinstance(model, TransformerModelBase):
        return f"the layers of a {type(model).__name__}"
    if _is_intercepted(model):
        return "a hook on the model"
    for method in (*_MODEL_METHODS, "get_normalized_probs_scriptable"):
        if not getattr(model, method).__module__.startswith(_KNOWN_METHODS):
            return f"its own {method}"
    own = (name for name, _ in model.named_parameters(recurse=False))
    inner = [unlisted_part(part, allowed, name) for name, part in model.named_children()]
    return next(filter(None, (*own, *inner)), None)


def can_pack(model: nn.Module) -> bool:
    return unlisted_part_of_transformer(model, PACKED) is None


def _is_intercepted(module: nn.Module, known: tuple[type, ...] = ()) -> bool:
    # --checkpoint-activations replaces `forward` too, but changes no result.
    is_replaced = "forward" in vars(module) and "precheckpoint_forward" not in vars(module)
    unknown = [hook for hook in module._forward_pre_hooks.values() if not isinstance(hook, known)]
    return is_replaced or bool(module._forward_hooks or unknown)
