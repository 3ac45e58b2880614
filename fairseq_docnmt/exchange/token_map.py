"""The rows of a public model's embedding as fairseq's symbols, whose first four ids are fixed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from fairseq.data import Dictionary
from torch import Tensor

from fairseq_docnmt.exchange.families import Family
from fairseq_docnmt.modules.silent_rows import SILENCE
from fairseq_docnmt.specification.framing import END
from fairseq_docnmt.text.pipeline import BREAK

START, PADDING, UNKNOWN = "<s>", "<pad>", "<unk>"
_UNSTORABLE = re.compile(r"[\s\0\ufeff]")
"""No normalised text has these, and a dictionary file could not hold them."""
_FILLER = re.compile(r"<unused_\d+>|madeupword\d+")


@dataclass(frozen=True)
class TokenMap:
    symbols: list[str]
    """Ours, for each of their rows."""
    vocabulary: dict[str, int]
    """Their row, for each of their tokens."""

    @classmethod
    def of(cls, family: Family, is_target: bool) -> "TokenMap":
        tokenizer, vocabulary = family.tokenizer, family.vocabulary(is_target)
        # Our padding is never read, so a decoder that starts from theirs starts from our `<s>`.
        starts_from_padding = family.start_token() == tokenizer.pad_token
        roles = {
            tokenizer.bos_token: None if starts_from_padding else START,
            tokenizer.pad_token: START if starts_from_padding else PADDING,
            tokenizer.unk_token: UNKNOWN,
            tokenizer.eos_token: END,
        }

        def symbol(token: str | None) -> str | None:
            if not token or _UNSTORABLE.search(token):
                return None
            return roles.get(token, None if token in (START, PADDING, END, UNKNOWN, BREAK) else token)

        tokens, fillers = {row: token for token, row in vocabulary.items()}, count()
        rows = range(family.rows(is_target))
        return cls([symbol(tokens.get(row)) or f"<unused_{next(fillers)}>" for row in rows], vocabulary)

    def symbol_of(self, token: str) -> str:
        return self.symbols[self.vocabulary[token]]

    def dictionary(self) -> Dictionary:
        dictionary = Dictionary()
        for symbol in self.symbols:
            dictionary.add_symbol(symbol, n=int(symbol not in dictionary))
        return dictionary

    def fillers(self) -> list[str]:
        """The symbols of rows that stand for no text."""
        return list(filter(_FILLER.fullmatch, self.symbols))

    def to_ours(self, table: Tensor, dictionary: Dictionary) -> Tensor:
        """Their rows in the order of `dictionary`. A symbol that they lack gets the row of `<unk>`, and no voice."""
        row_of = {symbol: row for row, symbol in enumerate(self.symbols)}
        ours = table[[row_of.get(symbol, row_of[UNKNOWN]) for symbol in dictionary.symbols]]
        if table.dim() == 1:
            ours[[index for index, symbol in enumerate(dictionary.symbols) if symbol not in row_of]] += SILENCE
        return ours

    def to_theirs(self, table: Tensor, dictionary: Dictionary) -> Tensor:
        return table[[dictionary.index(symbol) for symbol in self.symbols]]

    def rows_of(self, ids: Iterable[int], dictionary: Dictionary) -> list[int]:
        return [self.symbols.index(dictionary[index]) for index in ids]
