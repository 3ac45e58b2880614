"""The files that a prefix names: P.en, P.fr, P.docids, and further references P.fr.1, P.fr.2."""

from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path

from fairseq_docnmt.corpus.aligned import AlignedFiles
from fairseq_docnmt.corpus.lines import OPENERS, find_file
from fairseq_docnmt.errors import UserError


def files_of(prefix: str | Path, languages: Sequence[str], *, with_references: bool = False) -> AlignedFiles:
    paths = [_require(prefix, language) for language in languages]
    if with_references and len(languages) > 1:
        paths[-1:] = with_further_references(f"{prefix}.{languages[-1]}")
    return AlignedFiles(paths, find_file(f"{prefix}.docids"))


def with_further_references(first: str) -> list[Path]:
    further = (find_file(f"{first}.{number}") for number in count(1))
    return [find_file(first) or Path(first), *filter(None, takewhile(bool, further))]


def _require(prefix: str | Path, language: str) -> Path:
    path = find_file(f"{prefix}.{language}")
    if path is None:
        raise UserError(
            f"{prefix}.{language} does not exist, plain or as {', '.join(OPENERS)}. "
            "A prefix is a file's path without the language ending."
        )
    return path
