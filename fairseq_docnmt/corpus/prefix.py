"""The files that a prefix names."""

import re
from collections.abc import Iterable, Sequence
from itertools import count, product, takewhile
from pathlib import Path

from fairseq_docnmt.corpus.aligned import AlignedFiles
from fairseq_docnmt.corpus.choosing import choose, choose_pair
from fairseq_docnmt.corpus.texts import Text, texts_in
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import REFERENCE, SOURCE
from fairseq_docnmt.formats.registry import FORMATS
from fairseq_docnmt.text.language_names import language_code, spellings, tag_of_file
from fairseq_docnmt.text.lines import OPENERS, ending_of, find_file

_MONOLINGUAL = ("{p}.{l}", "{p}.{l}.xml", "{p}.{l}.sgm", "{p}.{l}.txt")
_TEST_SET = ("{p}-{r}.{l}.sgm", "{p}-{r}.{l}.xml", "{p}-{r}.{l}.txt", "{p}.{r}.{l}", "{p}.{r}.A.{l}")
_BILINGUAL = ("", ".xml", ".all.xml", *(ending for each in FORMATS if each.is_bilingual for ending in each.endings))
ID_ENDINGS = (".docids", ".docs", ".meta.jsonl")


def files_of(prefix: str | Path, languages: Sequence[str], *, with_references: bool = False) -> AlignedFiles:
    """P.en, P.fr and P.docids, or the same under the names that WMT, IWSLT and NTREX give them; or one file with both
    languages; or SOURCE,TARGET[,IDS]."""
    paths, docids = paths_of(prefix, languages)
    if len(paths) > 1 and paths[0] == paths[1]:
        texts = choose_pair(texts_in(paths[0], needs_pairs=True), languages[0], languages[1])
    else:
        sides = zip(paths, (SOURCE, REFERENCE), languages, strict=False)
        texts = [choose(texts_in(path), role, language)[0] for path, role, language in sides]
    if with_references and len(languages) > 1:
        texts += map(Text, with_further_references(f"{prefix}.{languages[-1]}")[1:])
    return AlignedFiles(texts, docids)


def paths_of(prefix: str | Path, languages: Sequence[str]) -> tuple[list[Path], Path | None]:
    """Return each language's file and that of the ids, without reading any."""
    paths = _find(str(prefix), languages)
    docids = paths.pop() if len(paths) > len(languages) else _find_ids(str(prefix), paths[0])
    return paths, docids


def with_further_references(first: str) -> list[Path]:
    further = (find_file(f"{first}.{number}") for number in count(1))
    return [find_file(first) or Path(first), *filter(None, takewhile(bool, further))]


def _find(prefix: str, languages: Sequence[str]) -> list[Path]:
    found = [_of_language(prefix, language, role) for language, role in zip(languages, ("src", "ref"), strict=False)]
    if all(found):
        return list(filter(None, found))
    if both := _first(prefix + ending for ending in _BILINGUAL):
        return [both] * len(languages)
    listed = list(map(Path, prefix.split(",")))
    if len(listed) > 1 and len(listed) in (len(languages), len(languages) + 1):
        return listed
    if Path(prefix).is_dir():
        raise UserError(
            f"{prefix} is a folder. A prefix names the files in it without their language, as {Path(prefix, 'train')} does."
        )
    if ending_of(prefix) in _BILINGUAL[1:] and not any(found):
        raise UserError(f"{prefix} does not exist. Check the path.")
    missing, hint = languages[found.index(None)], "A prefix is a file's path without the language ending."
    raise UserError(f"{prefix}.{missing} does not exist, plain or as {', '.join(OPENERS)}. {hint}")


def _of_language(prefix: str, language: str, role: str) -> Path | None:
    roles = (role, "ref" if role == "src" else "src")
    names = []
    for code, side, name in product(spellings(language), roles, (*_MONOLINGUAL, *_TEST_SET)):
        names.append(name.format(p=prefix, l=code, r=side))
    by_role = [f"{prefix}.{ending}.txt" for ending in ("src", "refA", "ref")]
    in_language = [name for name in by_role if language_code(tag_of_file(name)) == language_code(language)]
    return _first([*names, *in_language])


def _find_ids(prefix: str, source: Path) -> Path | None:
    is_ntrex = re.search(r"-(src|ref)\.[\w-]+\.txt", source.name)
    of_ntrex = [folder / "DOCUMENT_IDS.tsv" for folder in source.absolute().parents[:2]] if is_ntrex else []
    return _first([*(prefix + ending for ending in ID_ENDINGS), *of_ntrex])


def _first(names: Iterable[str | Path]) -> Path | None:
    return next(filter(None, map(find_file, names)), None)
