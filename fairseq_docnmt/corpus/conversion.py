"""Writing any texts as plain ones with document ids."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.corpus.aligned import AlignedFiles, Row
from fairseq_docnmt.corpus.formats.ids import is_id_file
from fairseq_docnmt.corpus.segments import REFERENCE, SOURCE
from fairseq_docnmt.corpus.texts import Text, choose_among, texts_in
from fairseq_docnmt.errors import UserError


@dataclass(frozen=True)
class Converted:
    files: list[str]
    documents: int
    segments: int


def convert(
    paths: Sequence[str | Path],
    prefix: str | Path,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    ref_names: Sequence[str] = (),
) -> Converted:
    """The files must hold the same segments. Each language goes to PREFIX.LANG, and its further references to
    PREFIX.LANG.1 and so on."""
    id_files = [path for path in paths if is_id_file(path)]
    texts = [
        text for path in paths if path not in id_files for text in _wanted(path, source_lang, target_lang, ref_names)
    ]
    given = [source_lang, target_lang] if len(texts) > 1 else [source_lang or target_lang]
    languages = [text.language or given[min(index, len(given) - 1)] for index, text in enumerate(texts)]
    if None in languages:
        raise UserError(
            f"Neither its markup nor its name gives the language of {texts[languages.index(None)]}. Add -s and -t."
        )
    documents = segments = 0
    for row in save_plain(
        AlignedFiles(texts, next(iter(id_files), None)).sentences(), prefix, list(filter(None, languages))
    ):
        documents, segments = documents + row.opens_document, segments + 1
    if segments == 0:
        raise UserError(f"{paths[0]} is empty, so nothing was written.")
    names = [f"{prefix}.{ending}" for ending in _endings(list(filter(None, languages)))]
    return Converted([name for name in names if Path(name).exists()], documents, segments)


def save_plain(rows: Iterable[Row], prefix: str | Path, languages: Sequence[str]) -> Iterator[Row]:
    """Write the rows as they pass, one text for each of `languages`. Text without boundaries gets no id file."""
    documents, document_id, has_ids = 0, None, False
    with ExitStack() as stack:
        files: list[IO[str]] = []
        for row in rows:
            for ending in [] if files else _endings(languages):
                partial = stack.enter_context(atomic_file(f"{prefix}.{ending}"))
                files.append(stack.enter_context(open(partial, "w", encoding="utf-8", newline="\n")))
            if row.opens_document:
                documents, has_ids = documents + 1, row.document_id is not None
                is_new = row.document_id not in (None, document_id)
                document_id = row.document_id if is_new else f"{row.document_id or Path(prefix).name}-{documents}"
            for file, text in zip(files, (*row.texts, document_id), strict=True):
                file.write(f"{text}\n")
            yield row
        for file in files:
            file.flush()  # A full disk must show before any file is replaced.
    if documents == 1 and not has_ids:
        Path(f"{prefix}.docids").unlink()


def _endings(languages: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    endings = []
    for language in languages:
        endings.append(f"{language}.{seen[language]}" if seen[language] else language)
        seen[language] += 1
    return [*endings, "docids"]


def _wanted(path: str | Path, source: str | None, target: str | None, ref_names: Sequence[str]) -> list[Text]:
    texts = texts_in(path)
    if len(texts) > 1 and source and target and len({text.part.language for text in texts}) > 1:
        return choose_among(texts, SOURCE, source) + choose_among(texts, REFERENCE, target, ref_names)
    wanted = [text for text in texts if text.part.role == SOURCE][:1]
    others = [text for text in texts if text.part.role != SOURCE]
    for language in dict.fromkeys(text.part.language for text in others):
        wanted += choose_among([text for text in others if text.part.language == language], REFERENCE, None, ref_names)
    return wanted
