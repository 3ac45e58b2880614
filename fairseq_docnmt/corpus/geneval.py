"""The contextual set of MT-GenEval (Currey et al. 2022), which has no context in the target language."""

import re
from pathlib import Path

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.language_names import language_code
from fairseq_docnmt.text.lines import read_lines

_NAME = re.compile(r"(.*)-(?:2to1|original|flipped)-(\w+\.(\w+?)_(\w+))\.\w+(\.gz|\.bz2|\.xz)?")
_SEPARATOR = "<sep>"


def is_geneval(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def read_geneval(path: Path, source_lang: str) -> list[tuple[str, str, str, str]]:
    """From any of its three files: the context, the sentence, its translation, and that with the other gender."""
    stem, subset, source, target, compression = next(_NAME.finditer(path.name)).groups("")
    if language_code(source) != language_code(source_lang):
        raise UserError(f"{path} is for {source}-{target}, but the model translates from {source_lang}.")
    kinds = (("2to1", source), ("original", target), ("flipped", target))
    paths = [path.with_name(f"{stem}-{kind}-{subset}.{language}{compression}") for kind, language in kinds]
    columns = [list(read_lines(file)) for file in paths]
    for column in columns:
        while column and not column[-1]:
            column.pop()
    for file, column in zip(paths, columns, strict=True):
        if len(column) != len(columns[0]):
            raise UserError(f"{paths[0]} has {len(columns[0])} lines but {file} has {len(column)}. They must be equal.")
    rows = []
    for number, (text, right, wrong) in enumerate(zip(*columns, strict=True), 1):
        context, _, sentence = (part.strip() for part in text.rpartition(_SEPARATOR))
        if not (sentence and right and wrong):
            raise UserError(f"{paths[0]}, line {number}: the sentence, or one of its translations, is blank.")
        rows.append((context, sentence, right, wrong))
    return rows
