"""Importing this module registers everything with fairseq."""

from fairseq.criterions import CRITERION_REGISTRY
from fairseq.tasks import TASK_REGISTRY

from fairseq_docnmt.commands import arguments
from fairseq_docnmt.fairseq_fixes import require_free_name
from fairseq_docnmt.models import register_models
from fairseq_docnmt.training import reloading

require_free_name(TASK_REGISTRY, "document_translation")
require_free_name(TASK_REGISTRY, "context_prediction")
require_free_name(CRITERION_REGISTRY, "multi_decoder_cross_entropy")
register_models()
arguments.install()
reloading.install()

from fairseq_docnmt.tasks import prediction, translation  # noqa: E402, F401
