"""From what a user gives as a memory to its indexes."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path

import numpy as np

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.prefix import paths_of
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.memory.cache import Arrays, cached
from fairseq_docnmt.memory.entries import FAULTS, rows_in, rows_of, usable
from fairseq_docnmt.memory.index import Index
from fairseq_docnmt.memory.languages import require_languages
from fairseq_docnmt.text.lines import is_stream

logger = logging.getLogger(__name__)

Pair = tuple[str, str]
_SAMPLED_ENTRIES = 300


def listed(given: str | Path | Iterable[str | Path | Pair] | Mapping[str, str] | None) -> list[str | list[Pair]]:
    """Return each path, and each run of pairs as one list."""
    if given is None or isinstance(given, str | os.PathLike):
        return [] if given is None else [os.fspath(given)]
    sources: list[str | list[Pair]] = []
    for is_path, items in groupby(given.items() if isinstance(given, Mapping) else given, _is_path):
        run = list(items)
        sources += list(map(str, run)) if is_path else [list(map(_as_pair, run))]
    return sources


def files_in(source: str | list[Pair], languages: Pair) -> list[Path]:
    if not isinstance(source, str):
        return []
    paths, docids = paths_of(source, languages)
    return list(dict.fromkeys(filter(None, [*paths, docids])))


def index_of(source: str | list[Pair], languages: Pair) -> Index:
    """Read a memory, or take its index from the cache, and say what was left out."""
    name, files = source if isinstance(source, str) else "The memory", files_in(source, languages)
    rows = rows_in(source, languages) if isinstance(source, str) else rows_of(source)
    build = partial(_indexed, name, rows, languages)
    if files and not any(map(is_stream, files)):
        # A file's name may give its format and its languages.
        made_from = languages, [(path.name, _content_digest(path)) for path in files]
        arrays = dict(cached(made_from, build, owner=(languages, [path.resolve() for path in files])))
    else:
        arrays = dict(build())
    used, *skipped = arrays.pop("counts").tolist()
    counts = ", ".join(f"{count:,} {fault}" for count, fault in zip(skipped, FAULTS, strict=True) if count)
    if files and not used:
        raise UserError(f"{name} has no finished translation{counts and f' ({counts})'}. Give a memory that has some.")
    if counts:
        logger.warning(f"{name}: {used:,} pairs are used; skipped {counts}")
    return Index(**arrays)


def index_of_pairs(pairs: Sequence[Pair], languages: Pair) -> Index:
    """Index a catalogue's own pairs. Nobody asked for them, so they are neither refused nor counted."""
    return Index.of(usable(rows_of(pairs), languages, Counter()), languages)


def _indexed(name: str, rows: Iterator[Row], languages: Pair) -> Arrays:
    counts = Counter[str]()
    entries = usable(rows, languages, counts)
    first = list(islice(entries, _SAMPLED_ENTRIES))
    require_languages(name, first, languages)
    index = Index.of(chain(first, entries), languages)
    return {**vars(index), "counts": np.array([counts[kind] for kind in ("used", *FAULTS)])}


def _content_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _as_pair(item: object) -> Pair:
    if not (isinstance(item, Sequence) and len(item) == 2 and all(isinstance(side, str) for side in item)):
        raise UserError(f"A memory takes paths, or pairs of a source and its translation, not {item!r:.80}.")
    return item[0], item[1]
