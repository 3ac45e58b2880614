"""What a new model takes from its parents apart from weights, so that no flag has to repeat them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.models.fconv import FConvModel
from fairseq.models.transformer import TransformerConfig, TransformerModel

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError, spelled
from fairseq_docnmt.models.factory import Settings, architecture_of, completed
from fairseq_docnmt.models.presets import GIVEN
from fairseq_docnmt.specification.model import ModelSpec

_STACK_SIZES = ("embed_dim", "ffn_embed_dim", "layers", "attention_heads")
_FCONV = (
    *("encoder_embed_dim", "encoder_layers", "decoder_embed_dim", "decoder_layers"),
    *("decoder_out_embed_dim", "decoder_attention", "share_input_output_embed"),
)
_TYING = ("share_all_embeddings", "share_decoder_input_output_embed")
_POSITIONS, _DEFAULT_POSITIONS = ("max_source_positions", "max_target_positions"), 1024


def take_layout(settings: Settings, parents: Sequence[Checkpoint], languages: Languages) -> None:
    """Under a plain architecture name, set each size and part that the user did not give as the parents have it."""
    given = getattr(settings, GIVEN, None)
    if given is None:
        return
    kind = ARCH_MODEL_REGISTRY[architecture_of(settings)]
    # These flags belong to the task, which gives them a value whether or not the user did.
    given = set(given) - {key for key in _POSITIONS if getattr(settings, key, None) == _DEFAULT_POSITIONS}
    for parent in parents:
        layout = _transformer_layout(parent) if issubclass(kind, TransformerModel) else _fconv_layout(parent)
        if not (parent.spec.translates and getattr(kind, "translates", True) or parent.spec.family):
            layout = {key: value for key, value in layout.items() if key not in _TYING}
        elif parent.spec.parts and languages.source.dictionary != languages.output.dictionary:
            layout |= dict(zip(_TYING, (False, parent.spec.parts.tying in ("all", "output")), strict=True))
        vars(settings).update({key: value for key, value in layout.items() if key not in given})


def take_specification(spec: ModelSpec, parents: Sequence[Checkpoint]) -> ModelSpec:
    """The child of an imported model has its parts, framing and limits."""
    parent = next((parent for parent in reversed(parents) if parent.spec.family), None)
    if parent is None or parent.spec.parts is None or spec.parts is None:
        return spec
    ours, theirs = spec.parts.flags(), parent.spec.parts.flags()
    different = [key for key in ours if key not in _TYING and ours[key] != theirs[key]]
    differences = [f"{spelled(key)} is {theirs[key]} there and {ours[key]} here" for key in different]
    if differences:
        raise UserError(
            f"{parent} does not fit this model: {'; '.join(differences)}. Use a plain name, such as --arch "
            "sentence_transformer, which takes all of these from the parent."
        )
    tying = parent.spec.parts.tying if ours == theirs else spec.parts.tying
    taken = {key: getattr(parent.spec, key) for key in ("framing", "family", "longest_output")}
    return replace(spec, parts=replace(parent.spec.parts, tying=tying), **taken)


def _transformer_layout(parent: Checkpoint) -> dict[str, Any]:
    parts = parent.spec.parts
    if parts is None:
        return {}
    config = TransformerConfig.from_namespace(completed(parent.model_config))
    layout: dict[str, Any] = {}
    for stack in ("encoder", "decoder"):
        layout |= {f"{stack}_{key}": getattr(getattr(config, stack), key) for key in _STACK_SIZES}
    layout |= {"decoder_input_dim": config.decoder.input_dim, "decoder_output_dim": config.decoder.output_dim}
    if parent.spec.family or "learned" in (parts.encoder_positions, parts.decoder_positions):
        layout |= {key: getattr(config, key) for key in _POSITIONS}
    return layout | parts.flags()


def _fconv_layout(parent: Checkpoint) -> dict[str, Any]:
    if not issubclass(ARCH_MODEL_REGISTRY.get(parent.arch, object), FConvModel):
        return {}
    config = completed(parent.model_config)
    return {key: getattr(config, key) for key in (*_FCONV, *_POSITIONS)}
