"""Which characters a model can read."""

from collections.abc import Sequence

from fairseq_docnmt.data.languages import Side, named_characters
from fairseq_docnmt.findings import Finding
from fairseq_docnmt.text.passage import MARK

_BYTE = "<0x"


class Alphabet:
    """The characters of one side's vocabulary, found by trying each on its subwords."""

    def __init__(self, side: Side) -> None:
        self._side, self._tokens = side, dict[str, list[str]]()
        self._has_subwords = side.pipeline is not None and side.pipeline.subword != "none"

    def unknown(self, text: str) -> list[str]:
        """Return the characters that the vocabulary cannot encode."""
        dictionary = self._side.dictionary
        doubted = [sign for sign in self._characters(text) if any(token not in dictionary for token in self._own(sign))]
        if not doubted:
            return []
        # BPE may know a character at the end of a word alone.
        lacking = "".join(token for token in self._side.text_pipeline.encode([text])[0] if token not in dictionary)
        return [sign for sign in doubted if any(token.strip("▁1@") in lacking for token in self._own(sign))]

    def spelled_in_bytes(self, text: str) -> list[str]:
        """Return the characters that were too rare for a token of their own. A model seldom copies them."""
        return [sign for sign in self._characters(text) if any(token.startswith(_BYTE) for token in self._own(sign))]

    def _characters(self, text: str) -> list[str]:
        if not self._has_subwords:
            return []
        return [
            sign
            for sign in dict.fromkeys(text)
            if not ((sign.isascii() and sign.isalnum()) or sign.isspace() or MARK.match(sign))
        ]

    def _own(self, character: str) -> list[str]:
        """Return a character's tokens between two digits, since BPE has other tokens for the end of a word."""
        if character not in self._tokens:
            (tokens,) = self._side.text_pipeline.encode([f"1{character}1"])
            self._tokens[character] = [token for token in tokens if token.strip("▁1@") and token != f"{_BYTE}31>"]
        return self._tokens[character]


def unreadable(characters: Sequence[str]) -> Finding:
    return Finding("unreadable-character", f"the model cannot read {named_characters(characters)}")
