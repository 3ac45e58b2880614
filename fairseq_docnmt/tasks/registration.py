"""Importing this module registers everything with fairseq."""

from fairseq.criterions import CRITERION_REGISTRY
from fairseq.models import MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY

from fairseq_docnmt.criterions import multi_decoder  # noqa: F401
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.tasks import prediction, translation  # noqa: F401

_NAMES = [
    (TASK_REGISTRY, ["document_translation", "context_prediction"]),
    (
        MODEL_REGISTRY,
        ["sentence_transformer", "joint_skip_thought_transformer", "skip_thought_transformer", "fconv_chained"],
    ),
    (MODEL_REGISTRY, ["context_encoder_transformer", "explicit_context_transformer", "context_attention_transformer"]),
    (CRITERION_REGISTRY, ["multi_decoder_cross_entropy"]),
]


def _require_our_names() -> None:
    """fairseq silently keeps the first class that is registered under a name."""
    for registry, names in _NAMES:
        for name in names:
            owner = registry[name].__module__
            if not owner.startswith("fairseq_docnmt."):
                raise UserError(
                    f"{owner} has already registered {name} with fairseq. Load only one of the two plugins."
                )


_require_our_names()
