"""Joint training (Zhang et al. 2020, section 3.1)."""

from argparse import ArgumentParser, Namespace

from fairseq.models import register_model

from fairseq_docnmt.models.document_model import SIDES, DocumentTransformer, add_context_sides
from fairseq_docnmt.models.interface import Task
from fairseq_docnmt.models.presets import register_sizes
from fairseq_docnmt.specification.context import ContextUse


@register_model("joint_skip_thought_transformer")
class JointSkipThoughtTransformer(DocumentTransformer):
    """One encoder feeds the target decoder and the decoders of the previous and next source sentence.

    Loss = target + mu * previous + lambda * next (equation 1). Translating uses the target decoder alone.
    """

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        add_context_sides(parser)
        parser.add_argument(
            "--predict-target", action="store_true", help="also predict the neighbouring target sentences"
        )

    @classmethod
    def context_of(cls, args: Namespace) -> ContextUse:
        sides = SIDES[args.context_sides]
        return ContextUse(predicts=sides + tuple(f"{side}_target" for side in sides if args.predict_target))

    @classmethod
    def build_model(cls, args: Namespace, task: Task) -> DocumentTransformer:
        model = super().build_model(args, task)
        for name in cls.context_of(args).predicts:
            model.add_neighbour_decoder(name, model.decoder if name.endswith("_target") else model.encoder)
        return model


register_sizes("joint_skip_thought_transformer", context_sides="both", predict_target=False)
