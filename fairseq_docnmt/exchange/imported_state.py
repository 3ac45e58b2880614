"""The checkpoint that `docnmt import` writes."""

import hashlib
from argparse import Namespace
from typing import Any

from fairseq.dataclass.configs import FairseqConfig
from omegaconf import OmegaConf
from torch import Tensor

from fairseq_docnmt.checkpoints.files import state_without_optimizer
from fairseq_docnmt.checkpoints.record import Origin, Stage, task_state
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.models.factory import Settings, architecture_of
from fairseq_docnmt.specification.model import ModelSpec


def imported_state(
    settings: Settings,
    spec: ModelSpec,
    languages: Languages,
    weights: dict[str, Tensor],
    stage: Stage,
    origin: Origin | None = None,
) -> dict[str, Any]:
    """As fairseq-train would have saved it, without an optimiser. `stage` says where the model comes from."""
    task = {"data": "imported", "source_lang": languages.source.language, "target_lang": languages.output.language}
    limits = {key: getattr(settings, key, None) for key in ("max_source_positions", "max_target_positions")}
    task |= {key: limit for key, limit in limits.items() if limit}
    arch = architecture_of(settings)
    if isinstance(settings, Namespace):
        model: Any = Namespace(**{**vars(settings), **task, "_name": arch, "task": "document_translation"})
    else:
        model = OmegaConf.to_container(settings, enum_to_str=True)
    defaults: Any = OmegaConf.to_container(OmegaConf.structured(FairseqConfig), resolve=True, enum_to_str=True)
    stage = {"updates": 0, "epochs": 0, **stage, "id": _fingerprint(weights), "arch": arch, "languages": languages.name}
    config = {**defaults, "model": model, "task": {"_name": "document_translation", **task}}
    record = task_state(languages, spec, [stage], frozen=[], validations=[], early_stopping={}, origin=origin)
    return {**state_without_optimizer(config, weights, 0), "task_state": record}


def _fingerprint(weights: dict[str, Tensor]) -> str:
    """The id of the first stage. A model that is imported again is still the parent of its children."""
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(weights[name].flatten()[:4096].float().numpy().tobytes())
    return digest.hexdigest()[:32]
