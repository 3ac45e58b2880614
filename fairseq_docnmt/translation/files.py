"""Translating a file in any format."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from tqdm import tqdm

from fairseq_docnmt.atomic import atomic_file, descriptor_of, refuse_overwriting
from fairseq_docnmt.corpus.aligned import AlignedFiles
from fairseq_docnmt.corpus.choosing import choose
from fairseq_docnmt.corpus.texts import Text, texts_in
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.binary import refuse_binary
from fairseq_docnmt.formats.format import SOURCE
from fairseq_docnmt.formats.registry import is_whole_file, parse_whole
from fairseq_docnmt.text.language_names import language_code, same_language, standard_tag
from fairseq_docnmt.text.lines import OPENERS, STANDARD_STREAM, has_paused, is_stream, read_lines, stream_of
from fairseq_docnmt.translation.results import Translation, log_findings
from fairseq_docnmt.translation.stream import Stream
from fairseq_docnmt.translation.translator import Translator

logger = logging.getLogger(__name__)

Item = TypeVar("Item")


def translate_file(
    translator: Translator,
    source: str | Path = STANDARD_STREAM,
    output: str | Path = STANDARD_STREAM,
    *,
    docids: str | Path | None = None,
    plain: bool = False,
    as_json: bool = False,
) -> None:
    """Translate a file or a pipe.

    Markdown, HTML, subtitles, catalogues and test sets come back in their own format, unless `plain`, and anything else
    as one line for each line. `as_json` writes each line's or passage's `Translation` instead.
    """
    if str(output) != STANDARD_STREAM:
        glossary = translator.options.glossary
        inputs = [source, docids, None if isinstance(glossary, Mapping) else glossary, *translator.ensemble.files]
        refuse_overwriting([output], inputs)
    refuse_binary(source)
    if is_whole_file(source) and not plain:
        if docids:
            raise UserError(f"{source} is one document. Drop --docids, or read it as lines with --plain.")
        _translate_whole(translator, source, output, as_json)
        return
    text = Text(Path(source)) if is_whole_file(source) else _source_in(source, translator)
    pauses = partial(has_paused, stream_of(text.path)) if is_stream(text.path) else None
    stream = Stream(translator.search, translator.handling, translator.options.splits)
    results = _counted(stream.review_lines(AlignedFiles([text], docids).rows(), pauses), source, output)
    lines = (_json(result) if as_json else result.translation for result in results)
    with _open_output(output) as file:
        if text.format.write and not (plain or as_json):
            text.format.write(text.path, text.part, lines, standard_tag(translator.handling.target.language), file)
            next(lines, None)  # Reaching the end checks the ids' length, and reports on the whole file.
        else:
            for line in lines:
                print(line, file=file, flush=pauses is not None and file is sys.stdout)


def _source_in(path: str | Path, translator: Translator) -> Text:
    languages = translator.ensemble.languages
    texts, wanted = texts_in(path), languages.source.language
    is_there = any(not language_code(text.part.language) or same_language(text.part.language, wanted) for text in texts)
    (text,) = choose(texts, SOURCE, wanted if is_there else None)
    if not is_there:
        logger.warning(f"{text} is marked as {text.language}, but the model translates {languages.name}")
    return text


def _translate_whole(translator: Translator, source: str | Path, output: str | Path, as_json: bool) -> None:
    parsed = parse_whole(source, translator.handling.languages)
    for tag in parsed.stated_targets & translator.ensemble.passed_over:
        raise UserError(
            f"{source} is to be translated into {tag}. The model has a code for that, but was imported with another. "
            f"Import it again with -t {tag}."
        )
    with _open_output(output) as file:
        chunks = Stream(translator.search, translator.handling, splits=True).translate_chunks(parsed.passages)
        translated = list(_counted(chain.from_iterable(chunks), source, output))
        content, passages = parsed.render([each.passage for each in translated])
        log_findings(passages)
        if not passages:
            logger.warning(f"{source} has nothing left to translate")
        if not as_json:
            file.write(content.decode())
            return
        for each, passage in zip(translated, passages, strict=True):
            if each.sentences:
                print(_json(each._replace(passage=passage).result(translator.options.nbest, parsed.show)), file=file)


def translate_as_it_arrives(translator: Translator, source: str | Path, as_json: bool) -> None:
    """Print each line's translation before the next line is read. A blank line starts a new conversation."""
    conversation = translator.conversation()
    for line in read_lines(source):
        result = conversation.review(line)
        print(_json(result) if as_json else result.translation, flush=True)
        conversation = conversation if line else translator.conversation()


def _json(result: Translation) -> str:
    fields = {key: value for key, value in asdict(result).items() if key != "alternatives" or value}
    fields["findings"] = [{"code": finding.code, "message": finding.message} for finding in result.findings]
    return json.dumps(fields, ensure_ascii=False)


def _counted(lines: Iterable[Item], source: str | Path, output: str | Path) -> Iterator[Item]:
    is_typed = str(source) == STANDARD_STREAM and sys.stdin.isatty()
    is_read = str(output) == STANDARD_STREAM and sys.stdout.isatty()
    return iter(tqdm(lines, "translating", unit=" lines", disable=is_typed or is_read or None, leave=False))


@contextmanager
def _open_output(path: str | Path) -> Iterator[IO[str]]:
    if str(path) == STANDARD_STREAM or descriptor_of(path) == 1:
        yield sys.stdout
        return
    opener = OPENERS.get(Path(path).suffix, open)
    with atomic_file(path) as unfinished, opener(unfinished, "wt", encoding="utf-8", newline="\n") as file:
        yield file
