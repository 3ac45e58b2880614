"""Pre-training on monolingual documents (Zhang et al. 2020, section 3.2)."""

from argparse import Namespace

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder, register_model
from fairseq.models.transformer import TransformerConfig

from fairseq_docnmt.models.document_model import SIDES, DocumentTransformer, NeighbourEncoderTransformer
from fairseq_docnmt.models.interface import Task
from fairseq_docnmt.models.presets import register_sizes
from fairseq_docnmt.modules.allow_lists import packed
from fairseq_docnmt.modules.neighbour_encoders import FROM_SENTENCE_ENCODER, add_neighbour_encoders
from fairseq_docnmt.specification.context import ContextUse


@packed("embed_tokens", "prev_encoder", "next_encoder")
class _Encoders(FairseqEncoder):
    """Holds the encoders under the names that they have in the models that inherit them."""

    def __init__(self, config: TransformerConfig, dictionary: Dictionary, embed_tokens: torch.nn.Embedding) -> None:
        super().__init__(dictionary)
        self.embed_tokens = embed_tokens
        add_neighbour_encoders(self, config, SIDES[config.context_sides])


@register_model("skip_thought_transformer")
class SkipThoughtTransformer(NeighbourEncoderTransformer):
    """Two encoder-decoders on one embedding write the previous and the next sentence from the current one.

    Loss = previous + next (equation 2).
    """

    translates = False
    encoder_class = _Encoders
    parent_stand_ins = FROM_SENTENCE_ENCODER

    @classmethod
    def context_of(cls, args: Namespace) -> ContextUse:
        return ContextUse(predicts=SIDES[args.context_sides])

    @classmethod
    def build_model(cls, args: Namespace, task: Task) -> DocumentTransformer:
        model = super().build_model(args, task)
        del model.decoder
        for name in cls.context_of(args).predicts:
            model.add_neighbour_decoder(name, model.encoder)
        return model

    def max_positions(self) -> tuple[int, int]:
        return self.cfg.max_source_positions, self.cfg.max_target_positions

    def encoder_of(self, name: str) -> FairseqEncoder:
        return self.encoder.get_submodule(f"{name}_encoder")


register_sizes("skip_thought_transformer", context_sides="both", share_context_encoder=False)
