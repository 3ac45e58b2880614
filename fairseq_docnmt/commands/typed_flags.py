"""Telling a flag that the user typed from fairseq's default, which may have the same value."""

import sys
from collections.abc import Sequence


def was_typed(flag: str, arguments: Sequence[str] | None = None) -> bool:
    """fairseq's parsers take no abbreviations, so a flag has one spelling."""
    return any(argument.partition("=")[0] == flag for argument in (sys.argv[1:] if arguments is None else arguments))
