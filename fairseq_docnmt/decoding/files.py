"""Translating a file in any format."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from tqdm import tqdm

from fairseq_docnmt.atomic import atomic_file, descriptor_of, refuse_overwriting
from fairseq_docnmt.corpus.aligned import AlignedFiles
from fairseq_docnmt.corpus.choosing import choose
from fairseq_docnmt.corpus.language_names import language_code
from fairseq_docnmt.corpus.lines import OPENERS, STANDARD_STREAM, has_paused, is_stream, read_lines, stream_of
from fairseq_docnmt.corpus.segments import SOURCE, WritableFormat
from fairseq_docnmt.corpus.texts import texts_in
from fairseq_docnmt.decoding.translator import Translator

logger = logging.getLogger(__name__)


def translate_file(
    translator: Translator,
    source: str | Path = STANDARD_STREAM,
    output: str | Path = STANDARD_STREAM,
    *,
    docids: str | Path | None = None,
    plain: bool = False,
) -> None:
    """SGML, XML and JSONL come back as they came, unless `plain`; anything else as one line for each line."""
    if str(output) != STANDARD_STREAM:
        refuse_overwriting([output], [source, docids, *translator.ensemble.files])
    languages = translator.ensemble.languages
    texts, wanted = texts_in(source), languages.source.language
    is_there = any(language_code(text.part.language) in (None, language_code(wanted)) for text in texts)
    (text,) = choose(texts, SOURCE, wanted if is_there else None)
    if not is_there:
        logger.warning(f"{text} is marked as {text.language}, but the model translates {languages.name}")
    is_typed = str(source) == STANDARD_STREAM and sys.stdin.isatty()
    pauses = partial(has_paused, stream_of(text.path)) if is_stream(text.path) else None
    lines = translator.translate_rows(AlignedFiles([text], docids).rows(), has_paused=pauses)
    is_read = str(output) == STANDARD_STREAM and sys.stdout.isatty()
    counted = iter(tqdm(lines, "translating", unit=" lines", disable=is_typed or is_read or None, leave=False))
    with _open_output(output) as file:
        if isinstance(text.format, WritableFormat) and not plain:
            text.format.write(text.path, text.part, counted, languages.output.language, file)
            next(counted, None)  # Reaching the end checks the ids' length, and reports on the whole file.
        else:
            for line in counted:
                print(line, file=file, flush=pauses is not None and file is sys.stdout)


def translate_as_it_arrives(translator: Translator, source: str | Path = STANDARD_STREAM) -> None:
    """Print each line's translation before the next line is read. A blank line starts a new conversation."""
    conversation = translator.conversation()
    for line in read_lines(source):
        print(conversation.translate(line), flush=True)
        conversation = conversation if line else translator.conversation()


@contextmanager
def _open_output(path: str | Path) -> Iterator[IO[str]]:
    if str(path) == STANDARD_STREAM or descriptor_of(path) == 1:
        yield sys.stdout
        return
    with (
        atomic_file(path) as unfinished,
        OPENERS.get(Path(path).suffix, open)(unfinished, "wt", encoding="utf-8", newline="\n") as file,
    ):
        yield file
