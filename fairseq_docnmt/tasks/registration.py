"""Importing this module registers everything with fairseq."""

import importlib

from fairseq.criterions import CRITERION_REGISTRY
from fairseq.models import MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY

from fairseq_docnmt.errors import UserError

_REGISTRATIONS = [
    (TASK_REGISTRY, "document_translation", "tasks.translation"),
    (TASK_REGISTRY, "context_prediction", "tasks.prediction"),
    (CRITERION_REGISTRY, "multi_decoder_cross_entropy", "criterions.multi_decoder"),
    (MODEL_REGISTRY, "sentence_transformer", "models.sentence"),
    (MODEL_REGISTRY, "joint_skip_thought_transformer", "models.joint"),
    (MODEL_REGISTRY, "skip_thought_transformer", "models.skip_thought"),
    (MODEL_REGISTRY, "context_encoder_transformer", "models.context_encoder"),
    (MODEL_REGISTRY, "explicit_context_transformer", "models.explicit_context"),
    (MODEL_REGISTRY, "context_attention_transformer", "models.context_attention"),
    (MODEL_REGISTRY, "fconv_chained", "models.fconv_chained"),
]

for registry, name, module in _REGISTRATIONS:
    # fairseq silently keeps the first class that is registered under a name.
    if name in registry and not registry[name].__module__.startswith("fairseq_docnmt."):
        raise UserError(
            f"{registry[name].__module__} has already registered {name} with fairseq. Load only one of the two plugins."
        )
    importlib.import_module(f"fairseq_docnmt.{module}")
