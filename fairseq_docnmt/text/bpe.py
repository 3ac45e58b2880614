"""Byte-pair encoding with subword-nmt (Sennrich et al. 2016)."""

import io
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, redirect_stderr
from functools import lru_cache

from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.subwords import INSIDE_WORD, Fragment, Subwords

CONTINUES = "@@"
_CACHED_WORDS = 500_000


class BytePairs(Subwords):
    file_name = "bpecodes.{language}"

    def __init__(self, model: bytes | None) -> None:
        super().__init__(model)
        lines = (model or b"").decode("utf-8-sig", errors="replace").split("\n")
        merges = [fields for fields in map(str.split, lines) if fields]
        if not merges or any(len(fields) != 2 for fields in merges):
            raise UserError("not subword-nmt codes. Each line must hold two symbols, as `learn-bpe` writes them.")
        self.codes = BPE(io.StringIO("\n".join(map(" ".join, merges)))) if len(merges) > 1 else None
        self._split_word = lru_cache(_CACHED_WORDS)(self._split_new_word)

    @staticmethod
    def learn(lines: Iterable[str], size: int) -> bytes:
        """Learn at most `size` merges."""
        words = Counter(word for line in lines for word in line.split())
        codes = io.StringIO()
        # subword-nmt fails on text in which no word has two characters.
        counts = [f"{word} {count}" for word, count in words.items()] + [f"{INSIDE_WORD * 2} 1"]
        with nullcontext() if sys.stderr.isatty() else redirect_stderr(io.StringIO()):
            learn_bpe(counts, codes, size, is_dict=True)
        return codes.getvalue().encode("utf-8")

    def split(self, lines: Sequence[str]) -> list[list[str]]:
        return [[piece for word in line.split() for piece in self._split_word(word)] for line in lines]

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(token[: -len(CONTINUES)] if token.endswith(CONTINUES) else f"{token} " for token in tokens)

    def is_between_words(self, before: str, after: str) -> bool:
        return not before.endswith(CONTINUES)

    def split_fragment(self, fragment: Fragment) -> list[str]:
        if fragment.ends_word:
            return self._split_word(fragment.text)
        return self._split_word(fragment.text + INSIDE_WORD)[:-1]

    def _split_new_word(self, word: str) -> list[str]:
        if self.codes is None:
            return [character + CONTINUES for character in word[:-1]] + [word[-1]]
        pieces = self.codes.segment_tokens([word])
        self.codes.cache.clear()  # Ours is bounded.
        if pieces[-1].endswith(CONTINUES):  # A literal "@@" at the end of a word must not join it to the next.
            pieces[-1:] = [pieces[-1][:-1] + CONTINUES, pieces[-1][-1]]
        return pieces
