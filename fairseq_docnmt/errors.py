"""The one error class for mistakes that a user can mend."""

import os
import sys


class UserError(Exception):
    """Its message names the cause and the cure. Commands print it without a traceback."""


def spelled(setting: str) -> str:
    """Return a setting as the user types it, for a message."""
    return f"--{setting.replace('_', '-')}"


def explain(error: BaseException) -> str | None:
    """What a command says in place of a traceback, or None if the error is a bug that deserves one."""
    if isinstance(error, UserError):
        return str(error)
    if type(error).__name__ == "OutOfMemoryError":  # Naming torch's class would import torch.
        return "The GPU's memory is full. Use smaller batches, bfloat16, a larger GPU, or --cpu."
    # torch reports a failed write as a RuntimeError raised while it handles the OSError.
    cause = error.__context__ if isinstance(error, RuntimeError) else error
    if isinstance(cause, OSError) and cause.strerror:
        return f"{cause.filename}: {cause.strerror}." if cause.filename else f"{cause.strerror}."
    return None


def discard_output() -> None:
    """Send standard output nowhere. After a closed pipe, Python's flush at exit would otherwise complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
