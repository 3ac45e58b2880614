"""What gives token ids their meaning: each side's language, dictionary and text pipeline."""

import copy
import io
import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from fairseq.data import Dictionary

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.escapes import shows_escapes
from fairseq_docnmt.text.language_names import same_language, standard_tag, varieties_agree
from fairseq_docnmt.text.lines import read_raw_lines
from fairseq_docnmt.text.pipeline import Pipeline
from fairseq_docnmt.text.sentencepieces import WORD_START

logger = logging.getLogger(__name__)

BOS, PAD, EOS, UNK = range(4)
"""The same in every fairseq dictionary."""
_MOST_NAMED = 10
_COMMONEST = 1000


class _QuickDictionary(Dictionary):
    """Prints faster than fairseq's dictionary, which makes a tensor of each token."""

    def string(self, tensor: Any, *args: Any, **kwargs: Any) -> str:
        return super().string(tensor.tolist() if getattr(tensor, "ndim", 0) == 1 else tensor, *args, **kwargs)


def read_dictionary(path: str | Path) -> Dictionary:
    text = "".join(f"{line}\n" for line in read_raw_lines(path) if line.strip(" \t"))
    try:
        return _QuickDictionary.load(io.StringIO(text))
    except (ValueError, RuntimeError) as error:
        raise UserError(f"{path} is not a fairseq dictionary, with a token and a count a line: {error}") from None


def dictionary_text(dictionary: Dictionary) -> str:
    seen, lines = set(dictionary.symbols[: dictionary.nspecial]), []
    for symbol, count in list(zip(dictionary.symbols, dictionary.count, strict=True))[dictionary.nspecial :]:
        # Dictionary.save forgets this flag, and then cannot load its own file.
        lines.append(f"{symbol} {count}{' #fairseq:overwrite' if symbol in seen else ''}\n")
        seen.add(symbol)
    return "".join(lines)


def named_characters(tokens: Iterable[str]) -> str:
    """For a message about tokens that a dictionary lacks."""
    characters = list(dict.fromkeys("".join(tokens).replace(WORD_START, "")))
    named = ", ".join(f"{character} (U+{ord(character):04X})" for character in characters[:_MOST_NAMED])
    return named + (f" and {len(characters) - _MOST_NAMED} more" if characters[_MOST_NAMED:] else "")


@dataclass(frozen=True)
class Side:
    language: str
    dictionary: Dictionary
    pipeline: Pipeline | None = None
    """None where the text was prepared by other tools."""

    def encode(self, lines: Sequence[str]) -> list[np.ndarray]:
        """Raw text to token ids, each line ended by EOS."""
        index = self.dictionary.index
        return [np.array([*map(index, tokens), EOS]) for tokens in self.text_pipeline.encode(lines)]

    def decode(self, ids: Sequence[int], *, keep_tokenized: bool = False) -> str:
        tokens = [self.dictionary[index] for index in ids if index not in (BOS, PAD, EOS)]
        return self.text_pipeline.decode(tokens, keep_tokenized=keep_tokenized)

    @property
    def text_pipeline(self) -> Pipeline:
        return self.pipeline or Pipeline(self.language)

    def with_symbols(self, symbols: Sequence[str]) -> "Side":
        """Those that the dictionary lacks go last, so that every other id keeps its meaning."""
        missing = [symbol for symbol in dict.fromkeys(symbols) if symbol not in self.dictionary]
        if not missing:
            return self
        dictionary = copy.deepcopy(self.dictionary)
        for symbol in missing:
            dictionary.add_symbol(symbol, n=0)
        return replace(self, dictionary=dictionary)

    @property
    def can_grow(self) -> bool:
        """Whether it is an imported model's, to which `prepare --like` appends tokens."""
        return self.text_pipeline.added_characters is not None

    def grown_by(self, tokens: Sequence[str]) -> "Side":
        """With a row for each of these tokens or, where the subwords do not know one, for each of its characters."""
        pipeline = self.text_pipeline
        missing = [token for token in tokens if token not in self.dictionary or not pipeline.subwords.knows(token)]
        characters = "".join(token for token in missing if not pipeline.subwords.knows(token))
        added = "".join(dict.fromkeys((pipeline.added_characters or "") + characters))
        grown = self.with_symbols([*filter(pipeline.subwords.knows, missing), *added])
        return replace(grown, pipeline=replace(pipeline, added_characters=added))

    def can_join(self, other: "Side") -> bool:
        """Whether both come from one imported vocabulary, so that a token means the same in each, whatever its id."""
        has_same_subwords = self.text_pipeline.subword_model == other.text_pipeline.subword_model
        return self.can_grow and other.can_grow and has_same_subwords

    def joined(self, other: "Side") -> "Side":
        if not self.can_join(other):
            return self
        return self.with_symbols(other.dictionary.symbols).grown_by(list(other.text_pipeline.added_characters or ""))

    def to_state(self) -> dict[str, Any]:
        pipeline = asdict(self.pipeline) if self.pipeline else None
        return {"language": self.language, "dictionary": dictionary_text(self.dictionary), "pipeline": pipeline}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Side":
        pipeline = Pipeline(**state["pipeline"]) if state["pipeline"] else None
        return cls(state["language"], _QuickDictionary.load(io.StringIO(state["dictionary"])), pipeline)


@dataclass(frozen=True)
class Languages:
    source: Side
    target: Side | None = None
    """None for monolingual data and its models."""

    @property
    def sides(self) -> list[Side]:
        return [self.source, self.target] if self.target else [self.source]

    @property
    def output(self) -> Side:
        """The side that a model writes."""
        return self.target or self.source

    @property
    def name(self) -> str:
        return "-".join(side.language for side in self.sides)

    def side(self, language: str) -> Side | None:
        """The side of this name, or else the only one in this language, however it is spelled."""
        named = [side for side in self.sides if standard_tag(side.language) == standard_tag(language)]
        found = named or [side for side in self.sides if same_language(side.language, language)]
        return found[0] if len(found) == 1 else None

    def has_direction_of(self, other: "Languages") -> bool:
        """Whether both are for the same languages in the same order: `eng-pob` and `en-pt`, say."""
        if self.name == other.name or len(self.sides) != len(other.sides):
            return self.name == other.name
        pairs = zip(self.sides, other.sides, strict=True)
        return all(
            self.side(theirs.language) is ours and varieties_agree(ours.language, theirs.language)
            for ours, theirs in pairs
        )

    def with_symbols(self, symbols: Sequence[str]) -> "Languages":
        return Languages(*(side.with_symbols(symbols) for side in self.sides))

    def escaped_like_dictionaries(self) -> "Languages":
        """For given dictionaries: Moses' escapes are on if they hold `&apos;`, and off if they hold `'`."""
        shown = {shows_escapes(side.dictionary.symbols) for side in self.sides} - {None}
        sides = []
        for side in self.sides:
            pipeline, escapes = side.pipeline, shows_escapes(side.dictionary.symbols)
            escapes = next(iter(shown), None) if escapes is None else escapes
            if pipeline and pipeline.moses and escapes not in (None, pipeline.moses_escape):
                held = "holds escapes such as &apos;" if escapes else "holds quotes without escapes"
                logger.warning(
                    f"the {side.language} dictionary {held}, so --moses-escape is turned {'on' if escapes else 'off'}"
                )
                side = replace(side, pipeline=replace(pipeline, moses_escape=bool(escapes)))
            elif (
                pipeline
                and not pipeline.moses
                and any("&apos;" in token for token in side.dictionary.symbols[:_COMMONEST])
            ):
                logger.warning(f"the {side.language} dictionary holds Moses' escapes; raw text needs --moses")
            sides.append(side)
        return Languages(*sides)

    def joined(self, other: "Languages") -> "Languages":
        """With the tokens that `other` has added to the same imported vocabulary. No id of ours changes."""
        return Languages(*map(Side.joined, self.sides, other.sides)) if self.has_direction_of(other) else self

    def require_same(self, other: "Languages", name: object, other_name: object, *, exactly: bool = False) -> None:
        """Refuse to mix token ids that mean different things. Unless `exactly`, sides that can be joined pass."""
        if not self.has_direction_of(other):
            raise UserError(
                f"{name} is for {self.name} but {other_name} is for {other.name}. The languages and their direction "
                "must agree; check --source-lang and --target-lang."
            )
        for ours, theirs in zip(self.sides, other.sides, strict=True):
            if ours.dictionary.symbols != theirs.dictionary.symbols and (exactly or not ours.can_join(theirs)):
                raise UserError(
                    f"{name} and {other_name} have different {ours.language} dictionaries, so their token ids do not "
                    "match. Use models trained on the same dictionaries, and prepare data to match with "
                    "`docnmt prepare --like CHECKPOINT_OR_DIR`."
                )

    def to_state(self) -> list[dict[str, Any]]:
        return [side.to_state() for side in self.sides]

    @classmethod
    def from_state(cls, state: list[dict[str, Any]]) -> "Languages":
        return cls(*map(Side.from_state, state))
