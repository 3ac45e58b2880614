"""Moving the rows of embeddings and output layers from one dictionary to another, by token."""

import re
import unicodedata
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass

import torch
from fairseq.data import Dictionary

from fairseq_docnmt.data.languages import EOS, UNK, Languages, Side
from fairseq_docnmt.modules.silent_rows import SILENCE
from fairseq_docnmt.text.bpe import CONTINUES
from fairseq_docnmt.text.pipeline import BREAK
from fairseq_docnmt.text.sentencepieces import WORD_START
from fairseq_docnmt.text.subwords import Fragment

_PER_TOKEN = re.compile(r"\.(embed_tokens|output_projection|fc3|fc_out)\.(weight|weight_v|weight_g|bias)$|\.embed_out$")


@dataclass(frozen=True)
class RowMap:
    sources: list[list[int]]
    """For each of the child's tokens, the parent's rows whose mean it starts from. Empty: it starts at random."""
    is_carried: list[bool]
    """Whether the parent has the very same token."""

    @classmethod
    def between(cls, parent: Side, child: Side) -> "RowMap":
        symbols, known = child.dictionary.symbols, parent.dictionary
        if symbols == known.symbols:
            return cls([[index] for index in range(len(symbols))], [True] * len(symbols))
        read, spell = _reader(child.dictionary), _speller(parent)
        added = set(child.text_pipeline.added_characters or "")

        def rows(token: str) -> list[int]:
            if token in known:
                return [known.index(token)]
            if token == BREAK:
                return [EOS]  # It too ends a sentence.
            if token in added and parent.can_grow:
                # The parent read and wrote `<unk>` in its place. Its plain letters tell it from other such characters.
                plain_pieces = spell(Fragment(_plain_letters(token), False))
                plain = [known.index(piece) for piece in plain_pieces if piece in known]
                return [UNK] * max(1, len(plain)) + plain
            fragment = read(token)
            return [known.index(piece) for piece in spell(fragment) if piece in known] if fragment else []

        return cls([rows(token) for token in symbols], [token in known for token in symbols])

    def move(self, parent: torch.Tensor, initial: torch.Tensor) -> torch.Tensor:
        """(parent types, ...) to (child types, ...). Rows with no source stay as in `initial`."""
        owners = torch.tensor([index for index, rows in enumerate(self.sources) for _ in rows])
        values = parent[[row for rows in self.sources for row in rows]].to(initial.dtype)
        counts = torch.tensor([len(rows) for rows in self.sources]).view(-1, *[1] * (initial.dim() - 1))
        means = torch.zeros_like(initial).index_add_(0, owners, values) / counts.clamp(min=1)
        return torch.where(counts > 0, means, initial)

    def summary(self, child: Side) -> str:
        counts = child.dictionary.count
        carried = sum(self.is_carried)
        running = sum(count for count, is_carried in zip(counts, self.is_carried, strict=True) if is_carried)
        random = self.sources.count([])
        return (
            f"{child.language}: {carried / len(counts):.1%} of types and {running / sum(counts):.1%} of running text "
            f"carried over; {len(counts) - carried - random} types start from the parent's pieces, {random} at random"
        )


def widen(weights: MutableMapping[str, torch.Tensor], own: Languages, wider: Languages) -> None:
    """Put an imported model's rows in the order of dictionaries that have further tokens. It reads each of those as
    `<unk>`, and never writes it."""
    for name in [name for name in weights if is_per_token(name)]:
        known, wanted = (languages.sides[-writes_target(name)].dictionary for languages in (own, wider))
        if known.symbols != wanted.symbols:
            weights[name] = weights[name][[known.index(symbol) for symbol in wanted.symbols]]
            if name.endswith(".bias"):
                weights[name][[index for index, symbol in enumerate(wanted.symbols) if symbol not in known]] += SILENCE


def is_per_token(name: str) -> bool:
    """Whether a parameter has one row for each token of a dictionary."""
    return bool(_PER_TOKEN.search(name))


def writes_target(name: str) -> bool:
    """Whether a parameter belongs to a decoder of the target language."""
    return name.startswith(("decoder.", "prev_target_decoder.", "next_target_decoder."))


def _plain_letters(character: str) -> str:
    """`A` for `À`, and `oe` for `œ`. Nothing for a character that is no variant of a Latin letter."""
    found = re.match(r"LATIN (CAPITAL|SMALL) (?:LETTER|LIGATURE) ([A-Z]{1,2})\b", unicodedata.name(character, ""))
    return "" if not found else found[2].capitalize() if found[1] == "CAPITAL" else found[2].lower()


def _marks_word_starts(dictionary: Dictionary) -> bool:
    starts = sum(token.startswith(WORD_START) for token in dictionary.symbols)
    return starts > sum(token.endswith(CONTINUES) for token in dictionary.symbols) + 2


def _reader(dictionary: Dictionary) -> Callable[[str], Fragment | None]:
    marks_starts = _marks_word_starts(dictionary)

    def read(token: str) -> Fragment | None:
        if token.startswith(("madeupword", "<0x")) or token == WORD_START:
            return None  # Padding and single bytes spell no string.
        if marks_starts:
            return Fragment(token.removeprefix(WORD_START), starts_word=token.startswith(WORD_START))
        if token.endswith(CONTINUES) and token != CONTINUES:
            return Fragment(token.removesuffix(CONTINUES), ends_word=False)
        return Fragment(token)

    return read


def _speller(parent: Side) -> Callable[[Fragment], list[str]]:
    if parent.pipeline and parent.pipeline.subword != "none":
        return parent.pipeline.subwords.split_fragment
    marks_starts = _marks_word_starts(parent.dictionary)

    def longest_matches(fragment: Fragment) -> list[str]:
        text = (WORD_START if marks_starts and fragment.starts_word else "") + fragment.text
        pieces, start = [], 0
        while start < len(text):
            for end in range(len(text), start, -1):
                continues = not marks_starts and (end < len(text) or not fragment.ends_word)
                piece = text[start:end] + (CONTINUES if continues else "")
                if piece in parent.dictionary:
                    pieces.append(piece)
                    break
            start = end  # Without a match, this skips one character.
        return pieces

    return longest_matches
