"""The one place where models are built, for fairseq's commands and for `Translator` alike."""

import copy
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import dataclass, replace

import torch
from fairseq import models
from fairseq.data import Dictionary
from fairseq.models import transformer
from fairseq.modules import SinusoidalPositionalEmbedding
from omegaconf import DictConfig, open_dict
from torch import Tensor

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.document_model import DocumentTransformer
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.adapters import has_adapters, merge_adapters
from fairseq_docnmt.modules.positions import AnchoredPositions, MarianPositions
from fairseq_docnmt.modules.refitting import refit
from fairseq_docnmt.modules.silent_rows import restore_marian_output
from fairseq_docnmt.specification.context import ContextUse, TokenBudget
from fairseq_docnmt.specification.model import ModelSpec
from fairseq_docnmt.specification.parts import Parts
from fairseq_docnmt.text.pipeline import BREAK

Settings = Namespace | DictConfig
"""fairseq's settings of a model: its architecture, sizes and dropout."""
_DEFAULT_POSITIONS, _MOST_POSITIONS = 1024, 1 << 20


@dataclass
class _Dictionaries:
    """The `Task` for building a model."""

    source_dictionary: Dictionary
    target_dictionary: Dictionary


def architecture_of(settings: Settings) -> str:
    return getattr(settings, "_name", None) or settings.arch


def completed(settings: Settings) -> Settings:
    """A copy, with the architecture's default for each setting that is missing."""
    complete = copy.deepcopy(settings)
    with open_dict(complete) if isinstance(complete, DictConfig) else nullcontext():
        models.ARCH_CONFIG_REGISTRY.get(architecture_of(settings), lambda _: None)(complete)
    return complete


def specify(settings: Settings, **context: int) -> ModelSpec:
    """The specification that fairseq's flags describe, with any further fields of `ContextUse`."""
    name = architecture_of(settings)
    kind = models.ARCH_MODEL_REGISTRY.get(name)
    if kind is None or not issubclass(kind, transformer.TransformerModel):
        return ModelSpec(context=replace(ContextUse(), **context))  # type: ignore[arg-type]
    complete = completed(settings)
    is_ours = issubclass(kind, DocumentTransformer)
    return ModelSpec(
        translates=kind.translates if is_ours else True,
        parts=Parts.from_flags(transformer.TransformerConfig.from_namespace(complete)),
        context=replace(kind.context_of(complete) if is_ours else ContextUse(), **context),  # type: ignore[arg-type]
    )


def vocabulary_of(spec: ModelSpec, languages: Languages) -> Languages:
    """The dictionaries that the model's rows follow: those of its data, and then its own symbols."""
    return languages.with_symbols(spec.own_symbols)


def build_model(settings: Settings, spec: ModelSpec, languages: Languages, *, is_stored: bool = True) -> Model:
    """A model with fresh weights. `is_stored` says that the settings come from a checkpoint."""
    vocabulary = vocabulary_of(spec, languages)
    source, target = vocabulary.source.dictionary, vocabulary.output.dictionary
    if spec.parts and spec.parts.tying in ("all", "inputs") and source != target:
        raise UserError(
            "--share-all-embeddings needs one dictionary for both languages, but the data has two. "
            "Prepare it with --joined-dictionary, or drop the flag."
        )
    if spec.parts and isinstance(settings, Namespace):
        vars(settings).update(spec.parts.flags())
    with fairseq_fixes.hiding_deprecations():
        model: Model = models.build_model(_buildable(settings, spec), _Dictionaries(source, target), is_stored)
    if spec.parts and spec.family:
        refit(model, spec.parts, completed(settings).encoder_attention_heads)
    model.arch, model.spec, model.trains_packed = architecture_of(settings), spec, False
    model.batch_format = _batch_format(model, source, target)
    _anchor_positions(model)
    model.register_load_state_dict_pre_hook(_before_loading)
    return model


def require_precision(spec: ModelSpec | None, dtype: torch.dtype) -> None:
    """Refuse a precision that the model's family overflows."""
    if dtype == torch.float16 and spec and spec.family == "t5":
        raise UserError(
            "Models of the T5 family overflow in float16. Use bfloat16, with `docnmt translate --dtype bfloat16` or "
            "`fairseq-train --autocast-bf16`; or float32, by dropping --dtype, --fp16 or --amp."
        )


def _buildable(settings: Settings, spec: ModelSpec) -> Settings:
    """fairseq refuses heads that do not divide the width, although `refit` is about to replace them."""
    if not (spec.parts and spec.parts.head_width):
        return settings
    complete = completed(settings)
    if complete.encoder_embed_dim % complete.encoder_attention_heads:
        complete.encoder_attention_heads = complete.decoder_attention_heads = 1
    return complete


def _before_loading(model: Model, weights: dict[str, Tensor], *unused: object) -> None:
    fairseq_fixes.upgrade_weights(weights)
    if not has_adapters(model):
        merge_adapters(weights)
    if model.spec.family == "marian":
        restore_marian_output(weights, is_tied=model.decoder.share_input_output_embed)


def _batch_format(model: Model, source: Dictionary, target: Dictionary) -> BatchFormat:
    framing, positions = model.spec.framing, model.max_positions()
    limits = positions if isinstance(positions, tuple) else (positions, positions)
    max_source, max_target = (int(min(limit or _DEFAULT_POSITIONS, _MOST_POSITIONS)) for limit in limits)
    # A sentence's own EOS counts as one token of each frame.
    source_frame, target_frame = len(framing.source_start) + len(framing.source_end), len(framing.decoder_start)
    target_room = max_target - target_frame + 1
    output_room = min(target_room, model.spec.longest_output or target_room)
    return BatchFormat(
        model.spec.context,
        TokenBudget(max_source - source_frame + 1, target_room, output_room),
        source_start=tuple(map(source.index, framing.source_start)),
        source_end=tuple(map(source.index, framing.source_end)),
        decoder_start=tuple(map(target.index, framing.decoder_start)),
        never_written=tuple(target.index(token) for token in framing.never_written if token in target),
        source_break=source.index(BREAK),
        target_break=target.index(BREAK),
    )


def _anchor_positions(model: Model) -> None:
    """On each side that concatenates. Learned positions have no rows before zero, and stay as they are."""
    context, ids = model.spec.context, model.batch_format
    stacks = []
    if context.concat_source:
        encoders = [part for part in model.modules() if isinstance(part, transformer.TransformerEncoderBase)]
        stacks += [(encoder, ids.source_break, len(ids.source_start)) for encoder in encoders]
    if context.concat_target and isinstance(getattr(model, "decoder", None), transformer.TransformerDecoderBase):
        stacks.append((model.decoder, ids.target_break, len(ids.decoder_start)))
    for stack, break_id, framing in stacks:
        if type(stack.embed_positions) in (SinusoidalPositionalEmbedding, MarianPositions):
            stack.embed_positions = AnchoredPositions(stack.embed_positions, break_id, framing)
