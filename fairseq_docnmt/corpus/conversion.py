"""Writing any texts as plain ones with document ids."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from fairseq_docnmt.atomic import atomic_file, refuse_overwriting
from fairseq_docnmt.corpus.aligned import AlignedFiles, Row
from fairseq_docnmt.corpus.choosing import choose, choose_pair
from fairseq_docnmt.corpus.prefix import ID_ENDINGS
from fairseq_docnmt.corpus.texts import Text, texts_in
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats import tmx
from fairseq_docnmt.formats.format import REFERENCE, SOURCE
from fairseq_docnmt.formats.ids import is_id_file
from fairseq_docnmt.text.language_names import language_code, same_tag
from fairseq_docnmt.text.lines import find_file, printable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Converted:
    files: list[str]
    documents: int
    segments: int


class _NoIds(Exception):
    """Leaves the id file unwritten."""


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
    text_files = [path for path in paths if path not in id_files]
    needs_pairs = len(text_files) == 1 and bool(source_lang and target_lang)
    texts = []
    for path in text_files:
        texts += _wanted(texts_in(path, needs_pairs=needs_pairs), source_lang, target_lang, ref_names, needs_pairs)
    languages = _names(texts, source_lang, target_lang)
    names = plain_files(prefix, languages)
    refuse_overwriting(names, paths)
    documents = segments = 0
    blank: Counter[str] = Counter()
    for row in save_plain(AlignedFiles(texts, next(iter(id_files), None)).sentences(), prefix, languages):
        documents, segments = documents + row.opens_document, segments + 1
        blank.update(name for name, text in zip(names, row.texts, strict=False) if not text)
    if segments == 0:
        raise UserError(f"{paths[0]} is empty, so nothing was written.")
    for name, count in blank.items():
        logger.warning(
            f"{count:,} of the {segments:,} segments have no text in {name}; `prepare` drops such training pairs"
        )
    return Converted([name for name in names if Path(name).exists()], documents, segments)


def plain_files(prefix: str | Path, languages: Sequence[str]) -> list[str]:
    """Return the names that `save_plain` writes, unless an older file would join them."""
    for language, count in Counter(languages).items():
        _refuse_leftover(f"{prefix}.{language}.{count}", "a further reference")
    return [f"{prefix}.{ending}" for ending in _endings(languages)]


def save_plain(rows: Iterable[Row], prefix: str | Path, languages: Sequence[str]) -> Iterator[Row]:
    """Write the rows as they pass, one text for each of `languages`. Text without boundaries gets no id file."""
    rows, documents, document_id, has_ids = iter(rows), 0, None, False
    first = next(rows, None)
    if first is None:
        return

    def opened(stack: ExitStack, ending: str) -> IO[str]:
        unfinished = stack.enter_context(atomic_file(f"{prefix}.{ending}"))
        return stack.enter_context(open(unfinished, "w", encoding="utf-8", newline="\n"))

    *text_endings, id_ending = _endings(languages)
    with ExitStack() as texts, suppress(_NoIds), ExitStack() as ids:
        files = [*(opened(texts, ending) for ending in text_endings), opened(ids, id_ending)]
        for row in chain([first], rows):
            if row.opens_document:
                documents, has_ids = documents + 1, row.document_id is not None
                is_new = row.document_id not in (None, document_id)
                stem = row.document_id or " ".join(printable(Path(prefix).name).split())
                document_id = row.document_id if is_new else f"{stem}-{documents}"
            for file, text in zip(files, (*row.texts, document_id), strict=True):
                file.write(f"{text}\n")
            yield row
        for file in files:
            file.flush()  # A full disk must show before any file is replaced.
        if documents == 1 and not has_ids:
            for ending in ID_ENDINGS:
                _refuse_leftover(f"{prefix}{ending}", "its document ids")
            raise _NoIds


def _refuse_leftover(name: str, role: str) -> None:
    if leftover := find_file(name):
        raise UserError(
            f"{leftover} is there already, and would join the new text as {role}. Move it, or take another -o."
        )


def _endings(languages: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    endings = []
    for language in languages:
        endings.append(f"{language}.{seen[language]}" if seen[language] else language)
        seen[language] += 1
    return [*endings, "docids"]


def _wanted(
    texts: list[Text], source: str | None, target: str | None, ref_names: Sequence[str], is_only_file: bool
) -> list[Text]:
    is_marked = len({text.part.language for text in texts}) > 1
    if source and target and (is_marked or (texts[0].format.is_from_translators and (len(texts) > 1 or is_only_file))):
        return choose_pair(texts, source, target, ref_names)
    if texts[0].format is tmx.FORMAT and len(codes := dict.fromkeys(text.language for text in texts)) > 1:
        return [choose(texts, SOURCE, code)[0] for code in codes]
    wanted = [text for text in texts if text.part.role == SOURCE][:1]
    others = [text for text in texts if text.part.role != SOURCE]
    for language in dict.fromkeys(text.part.language for text in others):
        wanted += choose([text for text in others if text.part.language == language], REFERENCE, None, ref_names)
    return wanted


def _names(texts: list[Text], source: str | None, target: str | None) -> list[str]:
    """Each text's language, spelled as the user gave it. Otherwise a region stays only to tell two texts apart."""
    given = list(filter(None, (source, target)))
    unclaimed = [name for name in given if language_code(name) not in [text.language for text in texts]]

    def name_of(text: Text, by_role: str | None) -> str | None:
        if text.language is None:
            return unclaimed[0] if len(given) == 2 and len(unclaimed) == 1 else by_role
        alike = [name for name in given if language_code(name) == text.language]
        if len(alike) == 2:
            return next((name for name in alike if same_tag(name, text.tag)), by_role)
        tags = [(other.tag or "").lower() for other in texts if other.language == text.language]
        regions = {re.sub("^[a-z]*[-_]?", "", tag) for tag in tags}
        return text.tag if len(regions - {""}) > 1 else next(iter(alike), text.language)

    names = []
    for place, text in enumerate(texts):
        is_source = text.part.role == SOURCE or (place == 0 and text.part.role is None)
        name = name_of(text, (source if is_source else target) if len(texts) > 1 else source or target)
        if name is None:
            raise UserError(f"Neither its markup nor its name gives the language of {text}. Add -s and -t.")
        if not re.fullmatch(r"[\w-]+", name):
            raise UserError(f"{name!r} cannot end a file's name. Give the languages with -s and -t, as codes.")
        names.append(name)
    return names
