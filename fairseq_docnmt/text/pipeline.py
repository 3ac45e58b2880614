"""One language's way from raw text to tokens and back."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fairseq_docnmt.text.bpe import BytePairs
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.sentencepieces import SentencePieces
from fairseq_docnmt.text.subwords import Subwords

if TYPE_CHECKING:
    from fairseq_docnmt.text.moses import Moses, Truecaser

SUBWORD_KINDS: dict[str, type[Subwords]] = {
    "sentencepiece": SentencePieces,
    "subword-nmt": BytePairs,
    "none": Subwords,
}
BREAK = "<brk>"
"""Separates concatenated sentences."""

# Text that spells a reserved symbol gains a backslash, so that it stays text.
_RESERVED = re.compile(rf"\\*(?:</?s>|<pad>|<unk>|{BREAK})")


@dataclass(frozen=True)
class Pipeline:
    language: str
    subword: str = "none"
    moses: bool = False
    moses_escape: bool = False
    subword_model: bytes | None = field(default=None, repr=False)
    truecase_model: bytes | None = field(default=None, repr=False)
    added_characters: str | None = None
    """Characters that an imported model's subwords lack, each of which is a token of its own. None for a pipeline of
    ours, whose vocabulary never grows."""
    moses_hyphens: bool = False
    """Whether `well-known` is `well @-@ known`, as in fairseq's WMT models."""

    def encode(self, lines: Sequence[str]) -> list[list[str]]:
        return self.segment([self.tokenize(normalize(line)) for line in lines])

    def tokenize(self, line: str) -> str:
        return self._moses.tokenize(line) if self.moses else line

    def truecase(self, tokenized: str) -> str:
        return self._truecaser.apply(tokenized) if self.truecase_model else tokenized

    def segment(self, tokenized: Sequence[str]) -> list[list[str]]:
        """The steps of `encode` that follow tokenising."""
        lines = [self.truecase(line) for line in tokenized]
        return [
            [f"\\{token}" if _RESERVED.fullmatch(token) else token for token in tokens] if "<" in line else tokens
            for line, tokens in zip(lines, map(self._with_added_apart, self.subwords.split(lines)), strict=True)
        ]

    def _with_added_apart(self, tokens: list[str]) -> list[str]:
        """sentencepiece gives a run of characters that it does not know as one token."""
        if not self.added_characters or not self._added.search("".join(tokens)):
            return tokens
        return [part for token in tokens for part in self._added.split(token) if part]

    def decode(self, tokens: Sequence[str], *, keep_tokenized: bool = False) -> str:
        """One line of text. With `keep_tokenized`, only the subwords are joined."""
        unescaped = [token.removeprefix("\\") if _RESERVED.fullmatch(token) else token for token in tokens]
        text = normalize(self.subwords.join(unescaped))  # A model can spell any byte, a line break too.
        if keep_tokenized:
            return text
        text = self._truecaser.restore(text) if self.truecase_model else text
        return self._moses.detokenize(text) if self.moses else text

    def summary(self) -> dict[str, Any]:
        return {
            "subword": self.subword,
            "moses": self.moses,
            "moses_escape": self.moses_escape,
            "truecase": self.truecase_model is not None,
            **({"moses_hyphens": True} if self.moses_hyphens else {}),
            **({} if self.added_characters is None else {"added_characters": self.added_characters}),
        }

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)  # Without the tools below, which a worker process rebuilds.

    @cached_property
    def subwords(self) -> Subwords:
        return SUBWORD_KINDS[self.subword](self.subword_model)

    @cached_property
    def _added(self) -> re.Pattern[str]:
        return re.compile(f"([{re.escape(self.added_characters or '')}])")

    @cached_property
    def _moses(self) -> "Moses":
        from fairseq_docnmt.text.moses import Moses  # sacremoses takes a second to import.

        return Moses(self.language, self.moses_escape, self.moses_hyphens)

    @cached_property
    def _truecaser(self) -> "Truecaser":
        from fairseq_docnmt.text.moses import Truecaser

        return Truecaser(self.truecase_model or b"")
