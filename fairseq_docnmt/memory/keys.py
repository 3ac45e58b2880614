"""The forms in which texts are compared: a key for exact matches, and words and terms for near ones."""

import hashlib
import re

from fairseq_docnmt.markup.protection import may_hold_spans, protect, settle_marks
from fairseq_docnmt.text.passage import MARK, Passage, PassageBuilder, Role
from fairseq_docnmt.text.words import WORD, legible

BREAKS = (Role.SPACE, Role.BREAK)
_LINE_BREAK = re.compile(r"(\r?\n|\t)")
_ASCII_WORD = re.compile(r"\w+")


def marked(text: str) -> Passage:
    """Return a side of an entry with marks for its placeholders, tags and line breaks."""
    builder = PassageBuilder(0)
    for place, piece in enumerate(_LINE_BREAK.split(text)):
        if place % 2:
            builder.add(Role.SPACE, piece)
        else:
            builder.add_text(piece)
    return settle_marks(protect(builder.build()))


def without_tags(text: str, passage: Passage) -> str:
    """Keep only the marks that stand for words. No-break spaces stay."""

    def kept(mark: re.Match[str]) -> str:
        role = passage.marks[mark[0]].role
        return mark[0] if role is Role.WORD else " " * (role in BREAKS)

    return re.sub(" {2,}", " ", MARK.sub(kept, text)).strip(" ")


def levelled(text: str) -> str:
    """Remove the differences that come from typing: of spaces, apostrophes and typesetting."""
    return " ".join((text if text.isascii() else legible(text).replace("’", "'")).split())


def key_of_passage(passage: Passage) -> str:
    """Return the text without tags, and with one sign for any placeholder. Exact matches have equal keys."""
    return levelled(MARK.sub(Role.WORD.value, without_tags(passage.text, passage)))


def key_of(text: str) -> str:
    return key_of_passage(marked(text)) if may_hold_spans(text) else levelled(text)


def digest(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest(), "little", signed=True)


def words_in(key: str) -> list[str]:
    """Return a key's words. A placeholder counts as one."""
    pattern = _ASCII_WORD if key.isascii() else WORD  # The first is five times as fast.
    return pattern.findall(key.casefold().replace(Role.WORD.value, " _ "))


def terms_in(words: list[str]) -> list[str]:
    """Return the different words and pairs of words, in a fixed order."""
    return list(dict.fromkeys([*words, *map(" ".join, zip(words, words[1:], strict=False))]))
