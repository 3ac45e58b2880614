"""What a check has to say about a translation."""

from dataclasses import dataclass
from enum import IntEnum


class Severity(IntEnum):
    """How a finding bears on the choice among a sentence's candidates."""

    NEUTRAL = 0
    """It is only reported."""
    MINOR = 1
    MAJOR = 2
    """The candidate with the fewest major faults wins, and then the one with the fewest minor ones."""
    DOUBT = 3
    """It asks for another attempt to compare with, and is never reported."""
    REJECTED = 4
    """No candidate of this attempt is chosen."""


@dataclass(frozen=True)
class Finding:
    """A fault, or the sign of one. Programs rely on its code, and people read its message."""

    code: str
    message: str
    severity: Severity = Severity.NEUTRAL
