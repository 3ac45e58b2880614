"""What `Translator.review` gives for each line. The fields are the keys of `docnmt translate --json`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Alternative:
    translation: str
    score: float


@dataclass(frozen=True)
class Translation:
    line: int
    source: str
    translation: str
    score: float
    """The mean log-probability of its tokens; 0 for a line that is blank or copied."""
    warnings: list[str]
    alternatives: list[Alternative]
    """With `nbest`, at most that many, led by the translation itself."""
