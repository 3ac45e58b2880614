"""Which document of one folder is the translation of which in another, by their names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.endings import may_hold_prose
from fairseq_docnmt.formats.registry import BY_ENDING
from fairseq_docnmt.text.language_names import named_language, same_language, same_tag
from fairseq_docnmt.text.lines import ending_of, normalize, plain_name
from fairseq_docnmt.translation.folders.listing import files_in, format_for

_TOKEN = re.compile(r"[^\W\d_]+|\d+|[^\s._()\[\]-]")
_REGION = re.compile(r"(?i)[-_](?:[a-z]{2}|han[st]|latn|cyrl|419)(?![^\W_])")
_TEST_SET_ENDINGS = (".sgm", ".sgml")


class FilePair(NamedTuple):
    name: str
    source: Path
    target: Path


@dataclass(frozen=True)
class Pairing:
    pairs: list[FilePair]
    unpaired: list[Path]
    """Documents without a partner."""
    others: list[Path]
    """Files that are no documents, such as pictures and configuration."""


def pair_files(source: Path, target: Path, languages: tuple[str, str]) -> Pairing:
    """Pair two files, or the documents of two folders. One folder that holds both languages may be given twice."""
    for path in (source, target):
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")
    if source.is_dir() != target.is_dir():
        folder, file = (source, target) if source.is_dir() else (target, source)
        raise UserError(f"{folder} is a folder, but {file} is a file. Give two files, or two folders.")
    if not source.is_dir():
        return Pairing([FilePair(source.name, source, target)], [], [])
    sides, others = [list[Path](), list[Path]()], dict[Path, None]()
    for side, (folder, other) in enumerate([(source, target), (target, source)]):
        for path in files_in(folder, other):
            name = path.relative_to(folder)
            if any(part.startswith(".") for part in name.parts):
                continue
            if not _is_document(path, name, languages):
                others[path] = None
            elif not folder.samefile(other) or (_side_named_in(name, languages) or 0) == side:
                sides[side].append(name)
    matched = _match(sides, languages)
    pairs = [FilePair(ours.as_posix(), source / ours, target / theirs) for ours, theirs in sorted(matched.items())]
    partners = set(matched.values())
    unpaired = [source / name for name in sides[0] if name not in matched]
    unpaired += [target / name for name in sides[1] if name not in partners]
    return Pairing(pairs, unpaired, list(others))


def _is_document(path: Path, name: Path, languages: tuple[str, str]) -> bool:
    """A PDF counts too, as does a file that cannot be opened, so that each is reported with its reason."""
    ending = ending_of(path)
    if ending in ("", *_TEST_SET_ENDINGS) or may_hold_prose(path) or _side_of(ending[1:], languages) is not None:
        return path.is_file()
    if plain_name(path) != path.name:
        return ending == ".txt" or (ending in BY_ENDING and BY_ENDING[ending].parse is not None)
    try:
        return format_for(path, name) is not None
    except (OSError, UserError):
        return True


def _match(sides: Sequence[Sequence[Path]], languages: tuple[str, str]) -> dict[Path, Path]:
    """Pair by ever looser forms of the names. A form that several files of a side share pairs none of them."""

    def without_languages(name: Path) -> tuple[str, ...]:
        parts = (" ".join(word for word, side in _words_in(part, languages) if side is None) for part in name.parts)
        return tuple(filter(None, parts))

    def without_ending(name: Path) -> Path:
        plain = name.with_name(plain_name(name))
        return plain if _side_of(plain.suffix[1:], languages) is not None else plain.with_suffix("")

    forms: list[Callable[[Path], object]] = [
        Path.as_posix,
        without_languages,
        without_ending,
        lambda name: without_languages(without_ending(name)),
    ]
    matched: dict[Path, Path] = {}
    for form in forms:
        taken, by_form = (set(matched), set(matched.values())), defaultdict[object, list[list[Path]]](lambda: [[], []])
        for side, names in enumerate(sides):
            for name in names:
                if name not in taken[side] and not _is_other_side(name, side, languages):
                    by_form[form(name)][side].append(name)
        matched.update((ours[0], theirs[0]) for ours, theirs in by_form.values() if len(ours) == len(theirs) == 1)
    return matched


def _is_other_side(name: Path, side: int, languages: tuple[str, str]) -> bool:
    """Whether it is such as `guide.fr.md` among the sources, where it would be mistaken for `guide.en.md`."""
    return any(_side_of(suffix[1:], languages) == 1 - side for suffix in name.suffixes)


def _side_named_in(name: Path, languages: tuple[str, str]) -> int | None:
    """Return the side whose language a path names last."""
    sides = [side for _, side in _words_in(name.as_posix(), languages)]
    return next((side for side in reversed(sides) if side is not None), None)


def _words_in(name: str, languages: tuple[str, str]) -> Iterator[tuple[str, int | None]]:
    """Yield each word of a name, with the side whose language it names. `en-us` is one word, but `en-fr` is two."""
    name, place = normalize(name).casefold(), 0
    while word := _TOKEN.search(name, place):
        side, place = _side_of(word[0], languages), word.end()
        region = _REGION.match(name, place)
        if side is not None and region and _side_of(region[0][1:], languages) in (None, side):
            side, place = _side_of(word[0] + region[0], languages), region.end()
        yield word[0], side


@lru_cache(1 << 14)
def _side_of(word: str, languages: tuple[str, str]) -> int | None:
    """Return 0 for a code or a name of the source's language, and 1 for one of the target's."""
    named = word if len(re.split("[-_]", word)[0]) <= 3 else named_language(word)
    for matches in (same_tag, same_language):
        for side, language in enumerate(languages):
            if named and matches(named, language):
                return side
    return None
