"""What a file's run writes: its translation, its review page, and the record from which it can go on."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from fairseq_docnmt.atomic import atomic_file, descriptor_of, refuse_overwriting
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import ParsedFile
from fairseq_docnmt.text.lines import OPENERS, STANDARD_STREAM, display_name, is_stream
from fairseq_docnmt.translation.batch_record import BatchRecord, record_path
from fairseq_docnmt.translation.fingerprints import run_fingerprint
from fairseq_docnmt.translation.results import Translation
from fairseq_docnmt.translation.review_page import review_page
from fairseq_docnmt.translation.translator import Translator


class Destinations(NamedTuple):
    file: IO[str]
    record: BatchRecord | None
    reviewed: list[Translation] | None
    """The results for the review page, if there is one."""

    def reviewing(self, results: Iterable[Translation]) -> Iterator[Translation]:
        """Pass results on, and keep them for the review page."""
        for result in results:
            if self.reviewed is not None:
                self.reviewed.append(result)
            yield result

    def write_whole(self, content: bytes) -> None:
        """Write a document in its own encoding. A program may have put a stream of text in place of standard output."""
        if isinstance(self.file, io.TextIOWrapper):
            self.file.flush()
            self.file.buffer.write(content)
        else:
            self.file.write(content.decode())


def refuse_bad_destinations(
    translator: Translator, inputs: list[str | Path | None], output: str | Path, review: str | Path | None
) -> None:
    """Refuse to write over anything that the run reads, or to write the translation and its review to one place."""
    if str(output) != STANDARD_STREAM:
        refuse_overwriting([output], _all_inputs(translator, inputs))
    if _can_go_on(output):
        refuse_overwriting([record_path(output)], _all_inputs(translator, inputs))
    if review is not None:
        refuse_bad_review(translator, inputs, [output], review)


def refuse_bad_review(
    translator: Translator, inputs: Sequence[str | Path | None], outputs: Sequence[str | Path], review: str | Path
) -> None:
    refuse_overwriting([review], _all_inputs(translator, inputs))
    if any(_collide(review, output) for output in outputs):
        raise UserError(f"{review} is also where the translation goes. Give --review a file of its own.")
    if Path(review).suffix.lower() not in (".html", ".htm"):  # `--review A.pt B.pt` must not destroy a model.
        raise UserError(f"--review writes a web page, so end its name in .html, unlike `{review}`.")


def require_targets(translator: Translator, parsed: ParsedFile, source: str | Path) -> None:
    """Refuse a file that asks for a variety of the language which the model could write, but was not imported for."""
    for tag in parsed.stated_targets & translator.ensemble.passed_over:
        raise UserError(
            f"{source} is to be translated into {tag}. The model has a code for that, but was imported with another. "
            f"Import it again with -t {tag}."
        )


@contextmanager
def open_destinations(
    translator: Translator, source: str | Path, output: str | Path, review: str | Path | None
) -> Iterator[Destinations]:
    """Open all before the translating starts, so that a bad path costs no time. The files appear if the block succeeds."""
    record, is_done = None, False
    reviewed: list[Translation] = []
    try:
        with ExitStack() as stack:
            page = None if review is None else stack.enter_context(atomic_file(review))
            with _open_output(output) as file:
                if _can_go_on(output):  # The output's lock now keeps a second run away from the record too.
                    fingerprint = run_fingerprint(translator.ensemble.models, translator.options)
                    record = BatchRecord(record_path(output), fingerprint)
                yield Destinations(file, record, reviewed if page else None)
            if page:
                content = review_page(display_name(source), reviewed, translator.handling.languages)
                page.write_text(content, encoding="utf-8", errors="backslashreplace", newline="\n")
        is_done = True
    finally:
        if record:
            record.close(keeps=not is_done)


def _all_inputs(translator: Translator, inputs: Sequence[str | Path | None]) -> list[str | Path | None]:
    glossary = translator.options.glossary
    terms = None if isinstance(glossary, Mapping) else glossary
    return [*inputs, terms, *translator.ensemble.files, *translator.memory.files]


def _can_go_on(output: str | Path) -> bool:
    """Whether the output is a file, beside which a record can lie."""
    return not is_stream(output) and descriptor_of(output) is None and not Path(output).is_dir()


def _collide(review: str | Path, output: str | Path) -> bool:
    is_printed = str(output) == STANDARD_STREAM
    with suppress(OSError):  # They need not exist yet.
        return os.path.samestat(os.stat(review), os.stat(1 if is_printed else output))
    page, translation = Path(review).resolve(), Path(output).resolve()
    is_inside = page.is_relative_to(translation) or translation.is_relative_to(page)
    return is_inside and not is_printed and not (page.is_dir() or translation.is_dir())


@contextmanager
def _open_output(path: str | Path) -> Iterator[IO[str]]:
    if str(path) == STANDARD_STREAM or descriptor_of(path) == 1:
        yield sys.stdout
        return
    opener = OPENERS.get(Path(path).suffix, open)
    with atomic_file(path) as unfinished, opener(unfinished, "wt", encoding="utf-8", newline="\n") as file:
        yield file
