"""What a check has to say about a translation."""

from dataclasses import dataclass
from enum import IntEnum


class Severity(IntEnum):
    """How a finding bears on the choice among a sentence's candidates."""

    NEUTRAL = 0
    """It is only reported."""
    MINOR = 1
    MAJOR = 2
    FATAL = 3
    """The fewest fatal faults win, then the fewest major ones, then minor. If one is left, the source is kept."""
    DOUBT = 4
    """It asks for another attempt to compare with, and is never reported."""
    UNFIT = 5
    """This candidate is never chosen."""
    REJECTED = 6
    """No candidate of this attempt is chosen."""


@dataclass(frozen=True)
class Finding:
    """A fault, or the sign of one. Programs rely on its code, and people read its message."""

    code: str
    message: str
    severity: Severity = Severity.NEUTRAL
