"""Where fairseq finds this plugin."""

import importlib
from pathlib import Path

from fairseq_docnmt.process import keeping_process_settings


def user_dir() -> Path:
    """Return the value for fairseq's `--user-dir`."""
    return Path(__file__).parent


def register() -> None:
    """Make our tasks, architectures and criterion known to fairseq. Calling it again does nothing."""
    with keeping_process_settings():
        fairseq_fixes = importlib.import_module("fairseq_docnmt.fairseq_fixes")
    fairseq_fixes.install()
    with keeping_process_settings():
        importlib.import_module("fairseq_docnmt.tasks.registration")
