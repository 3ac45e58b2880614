"""What every kind of subword model offers."""

from collections.abc import Sequence
from typing import NamedTuple

INSIDE_WORD = "\U0010fffd"
"""No model has a piece for this private-use character, so it stands for the rest of a word and merges with nothing."""


class Fragment(NamedTuple):
    """The string behind a token. Where a model does not mark an edge of a word, the fragment counts as being at it."""

    text: str
    starts_word: bool = True
    ends_word: bool = True


class Subwords:
    """Whole words, for text that needs no splitting or is split already. Subclasses split."""

    file_name: str | None = None

    def __init__(self, model: bytes | None = None) -> None:
        self.model = model

    def split(self, lines: Sequence[str]) -> list[list[str]]:
        return [line.split() for line in lines]

    def join(self, tokens: Sequence[str]) -> str:
        return " ".join(tokens)

    def is_between_words(self, before: str, after: str) -> bool:
        return True

    def knows(self, token: str) -> bool:
        """Whether this is one of the model's pieces, and not text that it could not split."""
        return True

    def inventory(self) -> list[str]:
        """Tokens that belong in a dictionary even if the training text lacks them."""
        return []

    def split_fragment(self, fragment: Fragment) -> list[str]:
        return [fragment.text]
