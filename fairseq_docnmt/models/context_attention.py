"""The document-level Transformer of Zhang et al. (2018)."""

import copy
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from fairseq.models.transformer import TransformerConfig, TransformerDecoderBase, TransformerEncoderBase

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.document_model import DocumentTransformer, require_context
from fairseq_docnmt.models.presets import register_sizes
from fairseq_docnmt.modules.allow_lists import packed
from fairseq_docnmt.modules.gated_context import ContextDecoderLayer, ContextEncoderLayer, Memory
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.packing import Encoded
from fairseq_docnmt.specification.context import ContextUse


@packed("context_encoder")
class ContextAttentionEncoder(TransformerEncoderBase):
    def __init__(self, config: TransformerConfig, dictionary: Dictionary, embed_tokens: torch.nn.Embedding) -> None:
        super().__init__(config, dictionary, embed_tokens)
        shallow = copy.copy(config)
        shallow.encoder = replace(config.encoder, layers=config.context_layers)
        self.context_encoder = TransformerEncoderBase(shallow, dictionary, embed_tokens)

    def build_encoder_layer(self, config: TransformerConfig) -> ContextEncoderLayer:
        return ContextEncoderLayer(config)

    def forward(
        self,
        src_tokens: torch.Tensor,
        src_lengths: torch.Tensor | None = None,
        context_tokens: torch.Tensor | None = None,
    ) -> dict[str, Any]:
        encoded = self.context_encoder(require_context(context_tokens))
        context = Memory(encoded["encoder_out"][0], encoded["encoder_padding_mask"][0])
        padding_mask = src_tokens.eq(self.padding_idx)
        hidden = self.forward_embedding(src_tokens)[0].transpose(0, 1)  # (time, batch, width)
        for layer in self.layers:
            hidden = layer(hidden, padding_mask, context)
        hidden = self.layer_norm(hidden) if self.layer_norm else hidden
        return {"encoder_out": [hidden], "encoder_padding_mask": [padding_mask], "context": context}

    def encode_packed(self, layers: PackedLayers, src_tokens: torch.Tensor, context_tokens: torch.Tensor) -> Encoded:
        context = layers.encode(self.context_encoder, context_tokens).source
        return Encoded(layers.run_encoder(self, layers.embed(self, src_tokens), context), context)

    def reorder_encoder_out(self, encoder_out: dict[str, Any], new_order: torch.Tensor) -> dict[str, Any]:
        context = encoder_out["context"]
        return {
            "encoder_out": [encoder_out["encoder_out"][0][:, new_order]],
            "encoder_padding_mask": [encoder_out["encoder_padding_mask"][0][new_order]],
            "context": Memory(context.states[:, new_order], context.padding_mask[new_order]),
        }


@packed()
class ContextAttentionDecoder(TransformerDecoderBase):
    def build_decoder_layer(self, config: TransformerConfig, no_encoder_attn: bool = False) -> ContextDecoderLayer:
        return ContextDecoderLayer(config)

    def extract_features(self, tokens: torch.Tensor, encoder_out: dict[str, Any], **kwargs: Any) -> Any:
        # fairseq hands this entry to each layer unopened, so the context can travel in it.
        memories = (encoder_out["encoder_out"][0], encoder_out["context"])
        return super().extract_features(tokens, {**encoder_out, "encoder_out": [memories]}, **kwargs)


@register_model("context_attention_transformer")
class ContextAttentionTransformer(DocumentTransformer):
    """Every encoder and decoder layer attends, right after self-attention, to the encoded earlier source sentences."""

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        parser.add_argument("--context-sentences", type=int, metavar="N", help="earlier sentences to read (default: 2)")
        parser.add_argument("--context-layers", type=int, metavar="N", help="layers of their encoder (default: 1)")

    @classmethod
    def context_of(cls, args: Namespace) -> ContextUse:
        if args.context_sentences < 1:
            raise UserError("--context-sentences must be 1 or more. For no context, use sentence_transformer.")
        return ContextUse(reads_earlier=args.context_sentences)

    @classmethod
    def build_encoder(
        cls, config: TransformerConfig, dictionary: Dictionary, embed_tokens: torch.nn.Embedding
    ) -> ContextAttentionEncoder:
        return ContextAttentionEncoder(config, dictionary, embed_tokens)

    @classmethod
    def build_decoder(
        cls, config: TransformerConfig, dictionary: Dictionary, embed_tokens: torch.nn.Embedding
    ) -> ContextAttentionDecoder:
        return ContextAttentionDecoder(config, dictionary, embed_tokens)


register_sizes("context_attention_transformer", context_sentences=2, context_layers=1)
