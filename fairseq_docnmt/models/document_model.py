"""What the Transformers that use context have in common."""

import copy
from argparse import ArgumentParser, Namespace
from typing import Any

import torch
from fairseq.models.transformer import TransformerDecoderBase, TransformerModel
from fairseq.tasks import FairseqTask

from fairseq_docnmt import compat
from fairseq_docnmt.data.examples import CONTEXT_MISSING, ContextUse
from fairseq_docnmt.errors import UserError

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

    def predict_neighbour(self, name: str, tokens: torch.Tensor, encoder_out: dict[str, Any]) -> torch.Tensor:
        """(batch, time) to logits of (batch, time, types)."""
        return self.get_submodule(f"{name}_decoder")(tokens, encoder_out=encoder_out)[0]

    def forward(
        self,
        src_tokens: torch.Tensor,
        src_lengths: torch.Tensor,
        prev_output_tokens: torch.Tensor,
        neighbour_inputs: dict[str, torch.Tensor] | None = None,
        features_only: bool = False,
        **context: torch.Tensor,
    ) -> tuple[torch.Tensor, dict[str, Any]]:
        encoder_out = self.encoder(src_tokens, src_lengths, **context)
        output, extra = self.decoder(prev_output_tokens, encoder_out=encoder_out, features_only=features_only)
        extra["neighbours"] = {
            name: self.predict_neighbour(name, tokens, encoder_out) for name, tokens in (neighbour_inputs or {}).items()
        }
        return output, extra
