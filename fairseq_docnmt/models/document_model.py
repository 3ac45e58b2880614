"""What the Transformers that use context have in common."""

import copy
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from fairseq.models import FairseqEncoder
from fairseq.models.transformer import TransformerDecoderBase, TransformerModel

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model, Task
from fairseq_docnmt.models.stock_tasks import NEEDS_OUR_TASK, refuse_stock_task
from fairseq_docnmt.modules.allow_lists import can_pack
from fairseq_docnmt.modules.packed_layers import PackedLayers, Stack
from fairseq_docnmt.modules.packing import States
from fairseq_docnmt.modules.silent_rows import SILENT_ROWS
from fairseq_docnmt.specification.context import CONTEXT_MISSING, ContextUse

Losses = Callable[[str, States, torch.nn.Linear], dict[str, tuple[torch.Tensor, torch.Tensor]]]
"""Takes a decoder's name, its features and its output layer. Returns its loss terms."""

SIDES = {"prev": ("prev",), "next": ("next",), "both": ("prev", "next")}


def add_context_sides(parser: ArgumentParser) -> None:
    parser.add_argument("--context-sides", choices=SIDES, help="which neighbouring sentences to use (default: both)")


def require_context(tokens: torch.Tensor | None) -> torch.Tensor:
    if tokens is None:
        raise UserError(CONTEXT_MISSING)
    return tokens


class DocumentTransformer(TransformerModel):
    translates = True
    """False for a model that only predicts neighbours."""
    parent_stand_ins: dict[str, str] = {}
    """Where to find a module that a parent lacks: maps a prefix of our parameters' names to one of the parent's."""

    @classmethod
    def context_of(cls, args: Namespace) -> ContextUse:
        """The neighbours that this architecture predicts or reads, given its flags."""
        return ContextUse()

    @classmethod
    def build_model(cls, args: Namespace, task: Task) -> "DocumentTransformer":
        refuse_stock_task(args, task, cls.context_of(args), cls.translates)
        return super().build_model(args, task)

    def add_neighbour_decoder(self, name: str, like: Stack) -> None:
        """Add a decoder that writes the language of `like`, an encoder or decoder, and shares its embedding."""
        config = copy.copy(self.cfg)
        config.share_decoder_input_output_embed &= like.embed_tokens.embedding_dim == config.decoder.output_dim
        self.add_module(f"{name}_decoder", TransformerDecoderBase(config, like.dictionary, like.embed_tokens))

    def can_train_packed(self) -> bool:
        skips = self.cfg.encoder.layerdrop or self.cfg.decoder.layerdrop or self.cfg.checkpoint_activations
        return can_pack(self) and not skips and not self.batch_format.left_pad_target

    def get_normalized_probs(self, net_output: tuple, log_probs: bool, sample: Any = None) -> torch.Tensor:
        """fairseq's own criteria smooth over every column, so an imported model's silent rows pass them no gradient."""
        values = super().get_normalized_probs(net_output, log_probs, sample)
        spec = getattr(self, "spec", None)
        if values.requires_grad and spec and spec.family:
            return torch.cat([values[..., :SILENT_ROWS].detach(), values[..., SILENT_ROWS:]], dim=-1)
        return values

    def encoder_of(self, name: str) -> FairseqEncoder:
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
        source_sentences: torch.Tensor | None = None,
        target_sentences: torch.Tensor | None = None,
        **options: Any,
    ) -> Any:
        """Returns fairseq's logits and extras, in which `neighbours` has the other decoders' logits. Given `losses`,
        it takes the packed path and returns the loss terms instead."""
        if self.training and not neighbour_inputs and self.context_of(self.args).predicts:
            raise UserError(NEEDS_OUR_TASK.format(arch=self.args.arch, task="document_translation"))
        context = {key: options.pop(key) for key in list(options) if key.endswith("_tokens")}
        inputs = {} if prev_output_tokens is None else {"target": prev_output_tokens}
        layers = PackedLayers(keeps_padding=keeps_padding)
        if target_sentences is not None:  # A window, whose masks fairseq's layers cannot take.
            source = layers.encode(self.encoder, src_tokens, source_sentences)
            states = layers.decode(self.decoder, inputs["target"], source, target_sentences)
            if losses:
                return losses("target", states, self.decoder.output_projection)
            return states.packing.pad(self.decoder.output_projection(states.rows)), {}
        encoded: dict[FairseqEncoder, Any] = {}
        outputs: dict[str, Any] = {}
        for name, tokens in {**inputs, **(neighbour_inputs or {})}.items():
            encoder, decoder = self.encoder_of(name), self.get_submodule(f"{name}_decoder".removeprefix("target_"))
            if encoder not in encoded:
                encoded[encoder] = (partial(layers.encode, encoder) if losses else encoder)(src_tokens, **context)
            if losses:
                outputs |= losses(name, layers.decode(decoder, tokens, encoded[encoder]), decoder.output_projection)
            else:
                outputs[name] = decoder(tokens, encoder_out=encoded[encoder], **options)
        if losses:
            return outputs
        logits, extra = outputs.pop("target", (None, {}))
        return logits, {**extra, "neighbours": {name: output[0] for name, output in outputs.items()}}


class NeighbourEncoderTransformer(DocumentTransformer):
    """A model with a pre-encoder and a next-encoder."""

    encoder_class: type[FairseqEncoder]

    @classmethod
    def build_encoder(cls, *args: Any) -> FairseqEncoder:
        return cls.encoder_class(*args)

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        add_context_sides(parser)
        parser.add_argument("--share-context-encoder", action="store_true", help="one encoder for both sides (Table 7)")


def can_train_packed(model: Model) -> bool:
    return getattr(model, "can_train_packed", lambda: False)()
