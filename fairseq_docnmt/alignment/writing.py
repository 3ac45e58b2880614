"""Writing aligned pairs as a TMX file, or as plain texts with document ids."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from fairseq_docnmt.alignment.results import Group
from fairseq_docnmt.atomic import atomic_file, refuse_overwriting
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.conversion import plain_files, save_plain
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats import tmx
from fairseq_docnmt.formats.registry import BY_ENDING
from fairseq_docnmt.text.lines import OPENERS, STANDARD_STREAM


def output_files(output: str | Path, languages: tuple[str, str], inputs: Iterable[Path]) -> list[str]:
    """Return the files that `write_pairs` will write. A mistake shows here, before the long work."""
    ending = Path(output).suffix.lower()
    if str(output) == STANDARD_STREAM:
        raise UserError("-o names a .tmx file or a prefix. For standard output, give --json in its place.")
    if str(output).endswith(os.sep) or Path(output).name in ("", ".."):
        raise UserError(f"{output} is a folder. Name a .tmx file, or a prefix such as {Path(output, 'train')}.")
    if not _is_tmx(output) and (ending in BY_ENDING or ending in OPENERS):
        raise UserError(f"The pairs cannot be written as {ending}. End -o in .tmx, or give a prefix without an ending.")
    files = [str(output)] if _is_tmx(output) else plain_files(output, languages)
    refuse_overwriting(files, inputs)
    for file in map(Path, files):
        if file.is_dir():
            raise UserError(f"{file} is a folder. Name another output.")
        nearest = next(path for path in (file, *file.absolute().parents) if path.exists())
        if not os.access(nearest, os.W_OK) or not (nearest == file or nearest.is_dir()):
            raise UserError(f"{file} cannot be written. Name another output.")
    return files


def write_pairs(pairs: Sequence[Group], output: str | Path, languages: tuple[str, str]) -> None:
    if _is_tmx(output):
        with atomic_file(output) as unfinished, open(unfinished, "wb") as file:
            tmx.write_pairs(((pair.document, pair.source, pair.target) for pair in pairs), languages, file)
        return
    opens = [True, *(before.document != pair.document for before, pair in pairwise(pairs))]
    rows = (Row((pair.source, pair.target), is_new, pair.document) for pair, is_new in zip(pairs, opens, strict=True))
    deque(save_plain(rows, output, languages), maxlen=0)


def _is_tmx(output: str | Path) -> bool:
    return Path(output).suffix.lower() in tmx.FORMAT.endings
