"""Importing only as much of fairseq as translating needs."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

_UNNEEDED = (
    *("criterions", "optim", "optim.lr_scheduler", "scoring", "tasks", "benchmark", "model_parallel"),
    *(f"models.{name}" for name in ("bart", "ema", "hubert", "huggingface", "nat", "roberta", "wav2vec", "xmod")),
    *(f"models.{name}" for name in ("speech_dlm", "speech_to_speech", "speech_to_text", "text_to_speech")),
    *(
        f"models.{name}"
        for name in ("masked_lm", "transformer_lm", "transformer_ulm", "transformer_from_pretrained_xlm")
    ),
)
"""fairseq imports all of these with itself, and through them scikit-learn and scipy."""


def import_fairseq_to_translate() -> None:
    """For a command, before anything else imports fairseq. What is left out can still be imported by name."""
    if "fairseq" in sys.modules:
        return
    names = [f"fairseq.{name}" for name in _UNNEEDED]
    sys.modules.update({name: ModuleType(name) for name in names})
    try:
        importlib.import_module("fairseq")
    finally:
        for name in names:
            del sys.modules[name]


def import_all_models() -> None:
    """Register every architecture of fairseq's, if some were left out."""
    from fairseq import models

    models.import_models(str(Path(models.__file__).parent), models.__name__)
