"""The settings of `prepare`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fairseq_docnmt.errors import UserError

DEFAULT_VOCAB_SIZE = 30_000
DEFAULT_MAX_WORDS = 250
DEFAULT_SAMPLE_SIZE = 200_000
_NAME = re.compile(r"[\w-]+")


class SplitInput(NamedTuple):
    name: str
    role: str
    prefixes: list[str]


@dataclass(frozen=True, kw_only=True)
class PrepareOptions:
    """Each field is the `docnmt prepare` flag of the same name."""

    source_lang: str
    target_lang: str | None = None
    destdir: str | Path
    trainpref: Sequence[str | Path] = ()
    validpref: Sequence[str | Path] = ()
    testpref: Sequence[str | Path] = ()
    only_source: bool = False
    subword: str | None = None
    vocab_size: int | None = None
    max_words: int = DEFAULT_MAX_WORDS
    keep_held_out: bool = False
    allow_shifted: bool = False
    sample_size: int = DEFAULT_SAMPLE_SIZE
    moses: bool = False
    moses_escape: bool = False
    truecase: bool = False
    joined_dictionary: bool = False
    like: str | Path | None = None
    new_dictionaries: bool = False
    spm_model: str | Path | None = None
    bpe_codes: str | Path | None = None
    srcdict: str | Path | None = None
    tgtdict: str | Path | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        kinds = {self.subword, self.spm_model and "sentencepiece", self.bpe_codes and "subword-nmt"} - {None}
        numbers = (self.vocab_size, self.max_words, self.sample_size, self.workers)
        mistakes = {
            "Name the target language with -t, or add --only-source.": not (self.target_lang or self.only_source),
            "The source and target languages must have different names.": self.source_lang == self.target_lang,
            "A language's name may hold only letters, digits, - and _.": not all(map(_NAME.fullmatch, self.languages)),
            "Give text with --trainpref, --validpref or --testpref.": not self.splits,
            "--new-dictionaries needs --like.": self.new_dictionaries and not self.like,
            "--moses-escape needs --moses.": self.moses_escape and not self.moses,
            "--subword, --spm-model and --bpe-codes name different kinds of subword. Keep one.": len(kinds) > 1,
            "--vocab-size, --max-words, --sample-size and --workers must be 1 or more.": any(
                number is not None and number < 1 for number in numbers
            ),
        }
        for message, is_made in mistakes.items():
            if is_made:
                raise UserError(message)

    @property
    def languages(self) -> list[str]:
        return [self.source_lang, self.target_lang] if self.target_lang and not self.only_source else [self.source_lang]

    @property
    def subword_kind(self) -> str | None:
        """The kind that was asked for, if any."""
        return "sentencepiece" if self.spm_model else "subword-nmt" if self.bpe_codes else self.subword

    @property
    def splits(self) -> list[SplitInput]:
        splits = [SplitInput("train", "train", _strings(self.trainpref))] if self.trainpref else []
        for role, given in (("valid", self.validpref), ("test", self.testpref)):
            unnamed = 0
            for entry in _strings(given):
                name, _, prefix = entry.partition("=")
                if not prefix or "/" in name:
                    name, prefix = f"{role}{unnamed or ''}", entry
                    unnamed += 1
                if not _NAME.fullmatch(name) or re.fullmatch(r"train\d*", name) or name in [s.name for s in splits]:
                    raise UserError(
                        f"A set cannot be called {name!r}. Give each NAME=PREFIX its own name, other than train, "
                        "of letters, digits, - and _."
                    )
                splits.append(SplitInput(name, role, [prefix]))
        return splits


def _strings(paths: Sequence[str | Path] | str | Path) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))
