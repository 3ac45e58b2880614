"""Document-level translation and domain adaptation for fairseq."""

import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.process import keeping_process_settings, tune_process

# Type checkers read these imports. A program gets each name on first use, from `_LAZY`, so that `docnmt --help` and
# `docnmt score` never load torch.
if TYPE_CHECKING:
    from fairseq_docnmt.analysis.changes import ChangedTranslation
    from fairseq_docnmt.analysis.contrast import Contrast, contrast
    from fairseq_docnmt.analysis.cxmi import ContextUsage, SentenceGain, WordGain, context_usage
    from fairseq_docnmt.analysis.mixing import Mix, TunedAverage, tune_average
    from fairseq_docnmt.analysis.selection import Selection, Trial, select
    from fairseq_docnmt.checkpoints.averaging import average
    from fairseq_docnmt.checkpoints.describe import describe
    from fairseq_docnmt.corpus.aligned import Row
    from fairseq_docnmt.corpus.conversion import Converted, convert
    from fairseq_docnmt.decoding.conversation import Conversation
    from fairseq_docnmt.decoding.ensemble import Ensemble
    from fairseq_docnmt.decoding.files import translate_file
    from fairseq_docnmt.decoding.options import DecodingOptions
    from fairseq_docnmt.decoding.results import Alternative, Translation
    from fairseq_docnmt.decoding.translator import Translator
    from fairseq_docnmt.evaluation.comparison import Comparison, SystemRow, compare
    from fairseq_docnmt.evaluation.contrastive import Accuracy
    from fairseq_docnmt.evaluation.score_files import score_files
    from fairseq_docnmt.evaluation.scores import Scores, SystemScore, score
    from fairseq_docnmt.exchange.export import export_model
    from fairseq_docnmt.exchange.importing import import_model
    from fairseq_docnmt.preparation.options import PrepareOptions
    from fairseq_docnmt.preparation.prepare import prepare
    from fairseq_docnmt.reporting.report import report

_LAZY = {
    "analysis.changes": ("ChangedTranslation",),
    "analysis.contrast": ("Contrast", "contrast"),
    "analysis.cxmi": ("ContextUsage", "SentenceGain", "WordGain", "context_usage"),
    "analysis.mixing": ("Mix", "TunedAverage", "tune_average"),
    "analysis.selection": ("Selection", "Trial", "select"),
    "checkpoints.averaging": ("average",),
    "checkpoints.describe": ("describe",),
    "corpus.aligned": ("Row",),
    "corpus.conversion": ("Converted", "convert"),
    "decoding.conversation": ("Conversation",),
    "decoding.ensemble": ("Ensemble",),
    "decoding.files": ("translate_file",),
    "decoding.options": ("DecodingOptions",),
    "decoding.results": ("Alternative", "Translation"),
    "decoding.translator": ("Translator",),
    "evaluation.comparison": ("Comparison", "SystemRow", "compare"),
    "evaluation.contrastive": ("Accuracy",),
    "evaluation.score_files": ("score_files",),
    "evaluation.scores": ("Scores", "SystemScore", "score"),
    "exchange.export": ("export_model",),
    "exchange.importing": ("import_model",),
    "preparation.options": ("PrepareOptions",),
    "preparation.prepare": ("prepare",),
    "reporting.report": ("report",),
}

__all__ = [
    "Accuracy", "Alternative", "ChangedTranslation", "Comparison", "ContextUsage", "Contrast", "Conversation", "Converted",
    "DecodingOptions", "Ensemble", "Mix", "PrepareOptions", "Row", "Scores", "Selection", "SentenceGain", "SystemRow",
    "SystemScore", "Translation", "Translator", "Trial",
    "TunedAverage", "UserError", "WordGain", "average", "compare", "context_usage", "contrast", "convert", "describe",
    "export_model", "import_model", "prepare", "register", "report", "score", "score_files", "select",
    "translate_file", "tune_average", "tune_process", "user_dir",
]  # fmt: skip


def user_dir() -> Path:
    """The value for fairseq's `--user-dir`."""
    return Path(__file__).parent


def register() -> None:
    """Make our tasks, architectures and criterion known to fairseq. Calling it again does nothing."""
    with keeping_process_settings():
        compat = importlib.import_module(f"{__name__}.compat")
    compat.install()
    with keeping_process_settings():
        importlib.import_module(f"{__name__}.tasks.registration")


if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                with keeping_process_settings():
                    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if "fairseq" in sys.modules:
    register()
