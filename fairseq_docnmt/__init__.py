"""Document-level translation and domain adaptation for fairseq."""

import importlib
import sys
from pathlib import Path
from typing import Any

from fairseq_docnmt.errors import UserError

# Imported on first use, so that `docnmt --help` and `docnmt score` never load torch.
_PUBLIC_MODULES = {
    "PrepareOptions": "data.options",
    "convert": "corpus.conversion",
    "prepare": "data.prepare",
    "Translator": "decoding.translator",
    "translate_file": "decoding.files",
    "contrast": "decoding.contrast",
    "context_usage": "decoding.cxmi",
    "export_model": "export.folders",
    "report": "decoding.report",
    "average": "decoding.selection",
    "select": "decoding.selection",
    "describe": "decoding.describe",
    "compare": "evaluation.comparison",
    "score": "evaluation.scores",
    "score_files": "evaluation.scores",
}

__all__ = ["UserError", "register", "user_dir", *_PUBLIC_MODULES]


def user_dir() -> Path:
    """The value for fairseq's `--user-dir`."""
    return Path(__file__).parent


def register() -> None:
    """Make our tasks, architectures and criterion known to fairseq. Calling it again does nothing."""
    importlib.import_module(f"{__name__}.compat").install()
    importlib.import_module(f"{__name__}.tasks.registration")


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_PUBLIC_MODULES[name]}"), name)


if "fairseq" in sys.modules:
    register()
