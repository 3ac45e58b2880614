"""Translating a file in any format."""

import json
import logging
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path

from fairseq_docnmt.corpus.aligned import AlignedFiles
from fairseq_docnmt.corpus.choosing import choose
from fairseq_docnmt.corpus.texts import Text, texts_in
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.binary import refuse_binary
from fairseq_docnmt.formats.endings import (
    has_unknown_syntax,
    refuse_ending_for_json,
    refuse_ending_for_lines,
    refuse_other_ending,
    refuse_unknown_syntax,
)
from fairseq_docnmt.formats.format import SOURCE
from fairseq_docnmt.formats.registry import BY_ENDING, is_whole_file, parse_whole
from fairseq_docnmt.formats.word.document import FORMAT as WORD
from fairseq_docnmt.text.language_names import language_code, same_language, standard_tag
from fairseq_docnmt.text.lines import STANDARD_STREAM, ending_of, has_paused, is_stream, read_lines, stream_of
from fairseq_docnmt.text.passage import Expand, Passage
from fairseq_docnmt.translation.destinations import open_destinations, refuse_bad_destinations, require_targets
from fairseq_docnmt.translation.progress import progress_bar
from fairseq_docnmt.translation.results import TranslatedPassage, Translation, log_findings
from fairseq_docnmt.translation.stream import Stream
from fairseq_docnmt.translation.tracked_search import TrackedSearch
from fairseq_docnmt.translation.translator import Translator

logger = logging.getLogger(__name__)


def translate_file(
    translator: Translator,
    source: str | Path = STANDARD_STREAM,
    output: str | Path = STANDARD_STREAM,
    *,
    docids: str | Path | None = None,
    plain: bool = False,
    as_json: bool = False,
    review: str | Path | None = None,
) -> None:
    """Translate a file or a pipe.

    Documents, subtitles, catalogues, string files and test sets come back in their own format, unless `plain`, and plain
    text as one line for each line. `as_json` writes each line's or passage's `Translation` instead. `review` names a
    web page to write as well. A run that was stopped goes on where it was, if `output` is a file.
    """
    refuse_bad_destinations(translator, [source, docids], output, review)
    refuse_binary(source)
    source_language, target_language = translator.handling.languages
    if as_json:
        refuse_ending_for_json(output, target_language)
    if ending_of(source) in WORD.endings:
        _refuse_as_text(source, plain, is_shown=not as_json and str(output) == STANDARD_STREAM and sys.stdout.isatty())
    if is_whole_file(source) and not plain:
        if not as_json:
            refuse_other_ending(output, BY_ENDING[ending_of(source)], target_language)
        if docids:
            raise UserError(f"{source} is one document. Drop --docids, or read it as lines with --plain.")
        _translate_whole(translator, source, output, as_json, review)
        return
    if not plain:
        refuse_unknown_syntax(source, source_language)
    is_read_as_lines = plain and (is_whole_file(source) or has_unknown_syntax(source))
    text = Text(Path(source)) if is_read_as_lines else _source_in(source, translator)
    write_test_set = None if plain or as_json else text.format.write
    if write_test_set:
        refuse_other_ending(output, text.format, target_language, ending_of(source))
    elif not as_json:
        refuse_ending_for_lines(output, target_language, plain=plain)
    pauses = partial(has_paused, stream_of(text.path)) if is_stream(text.path) else None
    is_typed = str(source) == STANDARD_STREAM and sys.stdin.isatty()
    shows_progress = sys.stderr.isatty() and not is_typed
    total = _count_segments(text) if shows_progress and pauses is None else None
    with (
        open_destinations(translator, source, output, review) as destinations,
        progress_bar(total, "lines", is_shown=shows_progress) as progress,
    ):
        search, file = TrackedSearch(translator.search, progress, destinations.record), destinations.file
        stream = Stream(search, translator.handling, translator.options.splits, progress, translator.memory)
        results = destinations.reviewing(stream.review_lines(AlignedFiles([text], docids).rows(), pauses))
        lines = (_json(result) if as_json else result.translation for result in results)
        if write_test_set:
            write_test_set(text.path, text.part, lines, standard_tag(target_language), file)
            next(lines, None)  # Reaching the end checks the ids' length, and reports on the whole file.
        else:
            for line in lines:
                print(line, file=file, flush=pauses is not None and file is sys.stdout)


def _refuse_as_text(source: str | Path, plain: bool, is_shown: bool) -> None:
    if plain:
        raise UserError(f"{source} is an archive, and has no lines to read. Drop --plain; --json gives its passages.")
    if is_shown:
        raise UserError(f"The translation of {source} is a DOCX file, which a terminal cannot show. Name it with -o.")


def _count_segments(text: Text) -> int:
    """Read a text ahead of its translation, without the warnings that reading it again will give."""
    readers = logging.getLogger("fairseq_docnmt.formats")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        return sum(1 for _ in text.segments())
    finally:
        readers.setLevel(level)


def _source_in(path: str | Path, translator: Translator) -> Text:
    languages = translator.ensemble.languages
    texts, wanted = texts_in(path), languages.source.language
    is_there = any(not language_code(text.part.language) or same_language(text.part.language, wanted) for text in texts)
    (text,) = choose(texts, SOURCE, wanted if is_there else None)
    if not is_there:
        logger.warning(f"{text} is marked as {text.language}, but the model translates {languages.name}")
    return text


def _translate_whole(
    translator: Translator, source: str | Path, output: str | Path, as_json: bool, review: str | Path | None
) -> None:
    parsed = parse_whole(source, translator.handling.languages)
    require_targets(translator, parsed, source)
    with open_destinations(translator, source, output, review) as destinations:
        with progress_bar(len(parsed.passages), "passages", is_shown=sys.stderr.isatty()) as progress:
            search = TrackedSearch(translator.search, progress, destinations.record)
            memory = translator.memory if translator.options.bare else translator.memory.led_by(parsed.finished_pairs)
            stream = Stream(search, translator.handling, True, progress, memory)
            translated = list(chain.from_iterable(stream.translate_chunks(parsed.passages)))
        content, passages = parsed.render([each.passage for each in translated])
        log_findings(passages)
        if not passages:
            logger.warning(f"{source} has nothing left to translate")
        if not as_json:
            destinations.write_whole(content)
        if as_json or review:
            for result in destinations.reviewing(_results(translated, passages, translator.options.nbest, parsed.show)):
                if as_json:
                    print(_json(result), file=destinations.file)


def _results(
    translated: list[TranslatedPassage], written: list[Passage], nbest: int | None, show: Expand
) -> Iterator[Translation]:
    """Yield a result for each passage that has words or findings, with those that writing it has added."""
    for each, passage in zip(translated, written, strict=True):
        if each.sentences or passage.findings:
            yield each._replace(passage=passage).result(nbest, show)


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
