"""Whether one model's weights mean the same in another."""

from typing import Any

from fairseq.models.fconv import FConvModel
from fairseq.models.transformer import TransformerModelBase

from fairseq_docnmt.errors import UserError, spelled
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.models.presets import GIVEN

_PER_STACK = ("embed_dim", "ffn_embed_dim", "layers", "attention_heads", "normalize_before", "learned_pos")
_MODEL_WIDE = ("activation_fn", "no_scale_embedding", "layernorm_embedding", "no_token_positional_embeddings")


def require_same_layout(parent: Model, child: Model, parent_name: object, child_name: object = "this model") -> None:
    """Refuse differences that would load without complaint and then compute something else."""
    if _family(parent) is not _family(child):
        raise UserError(
            f"{parent_name} is a {_family(parent).__name__} and shares nothing with {child_name}, a "
            f"{_family(child).__name__}. Use an architecture of the same kind."
        )
    ours, theirs = _layout(child), _layout(parent)
    takes_tying = child.spec.family or hasattr(getattr(child, "args", None), GIVEN)
    if takes_tying and child.spec.translates and child.encoder.dictionary != child.decoder.dictionary:
        ours.pop("--share-all-embeddings", None)  # With two dictionaries, it keeps as much of the tying as it can.
    different = [flag for flag in ours if flag in theirs and ours[flag] != theirs[flag]]
    differences = [f"{flag} is {theirs[flag]} there and {ours[flag]} here" for flag in different]
    if differences:
        raise UserError(
            f"{parent_name} does not fit {child_name}: {'; '.join(differences)}. Shape, heads and tying must be the "
            "same in both."
        )


def _family(model: Model) -> type:
    return next((kind for kind in (TransformerModelBase, FConvModel) if isinstance(model, kind)), type(model))


def _layout(model: Model) -> dict[str, Any]:
    layout: dict[str, Any] = {}
    if isinstance(model, TransformerModelBase):
        for stack in ("encoder", "decoder"):
            layout |= {f"{stack}_{key}": getattr(getattr(model.cfg, stack), key) for key in _PER_STACK}
        layout |= {key: str(getattr(model.cfg, key)) for key in _MODEL_WIDE}
        if model.spec.translates:
            layout["share_all_embeddings"] = model.decoder.embed_tokens is model.encoder.embed_tokens
            layout["share_decoder_input_output_embed"] = model.decoder.share_input_output_embed
    if isinstance(model, FConvModel):
        for name, stack in (("encoder", model.encoder), ("decoder", model.decoder)):
            layout[f"{name}_embed_dim"] = stack.embed_tokens.embedding_dim
            layers = zip(stack.convolutions, stack.residuals, strict=True)
            layout[f"{name}_layers"] = [(conv.out_channels // 2, conv.kernel_size[0], skip) for conv, skip in layers]
        layout["decoder_attention"] = [layer is not None for layer in model.decoder.attention]
        layout["decoder_out_embed_dim"] = model.decoder.fc2.out_features
        layout["share_input_output_embed"] = model.decoder.fc3.weight is model.decoder.embed_tokens.weight
    return {spelled(key): value for key, value in layout.items()}
