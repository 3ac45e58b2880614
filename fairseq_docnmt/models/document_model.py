"""What the Transformers that use context have in common."""

import copy
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from fairseq.models.transformer import TransformerDecoderBase, TransformerModel
from fairseq.tasks import FairseqTask

from fairseq_docnmt import compat
from fairseq_docnmt.data.examples import CONTEXT_MISSING, ContextUse
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.modules.packed_layers import PackedLayers, can_pack
from fairseq_docnmt.modules.packing import States

Losses = Callable[[str, States, torch.Tensor], dict[str, Any]]
"""A decoder's name, its features and its output layer's weight, to its loss terms."""

SIDES = {"prev": ("prev",), "next": ("next",), "both": ("prev", "next")}


def add_context_sides(parser: ArgumentParser) -> None:
    parser.add_argument("--context-sides", choices=SIDES, help="which neighbouring sentences to use (default: both)")


def concatenation_of(args: Namespace) -> ContextUse:
    """A model's settings also hold its task's flags."""
    return ContextUse(concat_source=getattr(args, "concat_source", 0), concat_target=getattr(args, "concat_target", 0))


def refuse_stock_task(args: Namespace, task: Any, context: ContextUse, task_name: str) -> None:
    """Another task would train or decode without context, and say nothing."""
    if not isinstance(task, FairseqTask) or hasattr(task, "languages"):
        return
    command = compat.command_config(task.cfg)
    is_decoding = command is not None and command.common_eval.path is not None
    if context.needed_to_translate or (context.needed_to_train and not is_decoding):
        raise UserError(
            f"This {args.arch} needs neighbouring sentences, which this task lacks. Add --task {task_name}."
        )


def require_context(tokens: torch.Tensor | None) -> torch.Tensor:
    if tokens is None:
        raise UserError(CONTEXT_MISSING)
    return tokens


class DocumentTransformer(TransformerModel):
    translates = True
    """False for a model that only predicts neighbours."""
    trains_packed = False
    """Set by the task: whether the criterion hands `forward` its `losses`."""
    parent_stand_ins: dict[str, str] = {}
    """Prefixes of our parameters' names, and those to take them from in a parent that lacks ours."""

    @classmethod
    def context_of(cls, args: Namespace) -> ContextUse:
        return ContextUse()

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> "DocumentTransformer":
        context = cls.context_of(args)
        for needs in (context, concatenation_of(args)):
            refuse_stock_task(args, task, needs, "document_translation" if cls.translates else "context_prediction")
        model = super().build_model(args, task)
        model.context_use = context
        return model

    def add_neighbour_decoder(self, name: str, like: Any) -> None:
        """A decoder that writes the language of `like`, an encoder or decoder, and shares its embedding."""
        config = copy.copy(self.cfg)
        config.share_decoder_input_output_embed &= like.embed_tokens.embedding_dim == config.decoder.output_dim
        self.add_module(f"{name}_decoder", TransformerDecoderBase(config, like.dictionary, like.embed_tokens))

    def encoder_of(self, name: str) -> Any:
        """The encoder that the decoder of this name reads."""
        return self.encoder

    def forward(
        self,
        src_tokens: torch.Tensor,
        src_lengths: torch.Tensor,
        prev_output_tokens: torch.Tensor | None = None,
        neighbour_inputs: dict[str, torch.Tensor] | None = None,
        losses: Losses | None = None,
        keeps_padding: bool = False,
        **options: Any,
    ) -> Any:
        """fairseq's logits and extras, in which `neighbours` has the other decoders' logits. Or, given `losses`, the
        loss terms by the packed path."""
        context = {key: options.pop(key) for key in list(options) if key.endswith("_tokens")}
        inputs = {} if prev_output_tokens is None else {"target": prev_output_tokens}
        layers = PackedLayers(keeps_padding=keeps_padding)
        encoded: dict[Any, Any] = {}
        outputs: dict[str, Any] = {}
        for name, tokens in {**inputs, **(neighbour_inputs or {})}.items():
            encoder, decoder = self.encoder_of(name), self.get_submodule(f"{name}_decoder".removeprefix("target_"))
            if encoder not in encoded:
                encoded[encoder] = (partial(layers.encode, encoder) if losses else encoder)(src_tokens, **context)
            if losses:
                outputs |= losses(
                    name, layers.decode(decoder, tokens, encoded[encoder]), decoder.output_projection.weight
                )
            else:
                outputs[name] = decoder(tokens, encoder_out=encoded[encoder], **options)
        if losses:
            return outputs
        logits, extra = outputs.pop("target", (None, {}))
        return logits, {**extra, "neighbours": {name: output[0] for name, output in outputs.items()}}


class NeighbourEncoderTransformer(DocumentTransformer):
    """A model with a pre-encoder and a next-encoder."""

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        add_context_sides(parser)
        parser.add_argument("--share-context-encoder", action="store_true", help="one encoder for both sides (Table 7)")


def can_train_packed(model: Any) -> bool:
    return (
        isinstance(model, DocumentTransformer)
        and can_pack(model)
        and not model.batch_format.left_pad_target
        and not (model.cfg.encoder.layerdrop or model.cfg.decoder.layerdrop or model.cfg.checkpoint_activations)
    )
