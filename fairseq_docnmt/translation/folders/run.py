"""One run over a folder: what to do with each file, and translating many files in the same batches."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.errors import UserError, explain
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.registry import MAX_WHOLE_BYTES
from fairseq_docnmt.text.lines import STANDARD_STREAM, printable
from fairseq_docnmt.translation.batch_record import BatchRecord
from fairseq_docnmt.translation.destinations import refuse_bad_review, require_targets
from fairseq_docnmt.translation.fingerprints import run_fingerprint, settings_fingerprint
from fairseq_docnmt.translation.folders.jobs import Job, not_ours
from fairseq_docnmt.translation.folders.ledger import Entry, Ledger, digest_of
from fairseq_docnmt.translation.folders.listing import files_in, format_for, reason_for_copying
from fairseq_docnmt.translation.progress import progress_bar
from fairseq_docnmt.translation.results import Translation
from fairseq_docnmt.translation.review_page import review_page
from fairseq_docnmt.translation.stream import Stream
from fairseq_docnmt.translation.tracked_search import TrackedSearch
from fairseq_docnmt.translation.translator import Translator

logger = logging.getLogger(__name__)

_GROUP_PASSAGES = 2000
"""Files are gathered until they have so many new passages, translated together, and written."""
_NAMED = 10


@dataclass
class FolderResult:
    """What a run did with each file, by its path in the folder."""

    translated: list[str] = field(default_factory=list)
    copied: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Each with its reason."""
    passages: int = 0
    """How many were translated in this run."""

    def summary(self) -> str:
        return (
            f"files: {len(self.translated)} translated ({self.passages} new passages), {len(self.copied)} copied, "
            f"{len(self.unchanged)} unchanged, {len(self.failed)} failed"
        )


def translate_folder(
    translator: Translator, source: str | Path, output: str | Path, *, review: str | Path | None = None
) -> FolderResult:
    """Translate each document of a folder into another folder, and copy its other files.

    A later run translates only the passages that have changed, and keeps what a reviewer has edited in the output. A
    file that fails stops no other, and is named in the result. `review` names a web page for this run's passages.
    """
    refuse_bad_folders(source, output)
    run = _Run(translator, Path(source), Path(output), keeps_results=review is not None)
    paths = list(files_in(run.source, run.output))
    if review is not None:
        outputs = [run.output / path.relative_to(run.source) for path in paths]
        refuse_bad_review(translator, paths, outputs, review)
    with nullcontext() if review is None else atomic_file(review) as page, run.ledger.locked():
        run.handle(paths)
        if page:
            content = review_page(str(source), run.results, translator.handling.languages, run.files)
            page.write_text(content, encoding="utf-8", errors="backslashreplace", newline="\n")
    return run.result


def refuse_bad_folders(source: str | Path, output: str | Path) -> None:
    if not Path(source).is_dir():
        raise UserError(f"{source} is not a folder. Check the path.")
    if str(output) == STANDARD_STREAM or (os.path.lexists(output) and not Path(output).is_dir()):
        raise UserError(f"{source} is a folder, so -o must name a folder too.")
    if Path(output).exists() and Path(source).samefile(output):
        raise UserError(f"{output} is also the input, and writing would destroy it. Name another folder.")


class _Run:
    def __init__(self, translator: Translator, source: Path, output: Path, keeps_results: bool) -> None:
        self.translator, self.source, self.output, self._keeps_results = translator, source, output, keeps_results
        self.ledger, self.result = Ledger(output), FolderResult()
        self.results: list[Translation] = []
        self.files: list[str] = []
        """The file of each of `results`."""
        self._settings = settings_fingerprint(translator)
        self._of_other_settings: list[str] = []
        self._copied_for: dict[str, list[str]] = {}
        """By reason, the copied files that have text to read."""

    def handle(self, paths: list[Path]) -> None:
        names = [path.relative_to(self.source) for path in paths]
        waiting: list[Job] = []
        passages = size = 0
        for name in names:
            with self._failing_alone(name):
                if job := self._start(name):
                    waiting.append(job)
                    passages, size = passages + len(job.wanted(self.translator.search.context)), size + job.size
            if passages >= _GROUP_PASSAGES or size >= MAX_WHOLE_BYTES:
                self._complete(waiting)
                waiting, passages, size = [], 0, 0
        self._complete(waiting)
        for reason, copied in self._copied_for.items():
            logger.warning(printable(f"copied untranslated, {reason}: {', '.join(copied)}"))
        if self._of_other_settings:
            cure = "Remove a file from the output to have it translated anew"
            logger.warning(f"{_listed(self._of_other_settings)}: kept from another model or other options. {cure}")
        if left := self.ledger.names_other_than(names):
            logger.warning(f"{_listed(left)}: no longer in {self.source}, but left in {self.output}")

    @contextmanager
    def _failing_alone(self, name: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Even a fault of ours in one file must not cost the others.
            reason = explain(error) or f"It could not be handled: {error!r}."
            self.result.failed[name.as_posix()] = reason
            is_named = reason.startswith((str(self.source / name), str(self.output / name)))
            logger.error(printable(reason if is_named else f"{self.source / name}: {reason}"))

    def _start(self, name: Path) -> Job | None:
        """Do all that a file needs but translating, for which a job is returned."""
        source, output = self.source / name, self.output / name
        if source.exists() and not source.is_file():
            raise UserError(f"{source} is neither a file nor a folder that can be read.")
        digest = digest_of(source)
        if output.resolve() != self.output.resolve() / name:
            raise UserError(f"{output} is reached through a link, and nothing is written through one. Remove it.")
        holds_source = self.source.resolve().is_relative_to(self.output.resolve())
        if holds_source and output.resolve().is_relative_to(self.source.resolve()):
            raise UserError(f"{output} lies in the input folder. Name another output.")
        earlier = self.ledger.entry(name) if output.exists() else None
        languages = self.translator.handling.languages
        if earlier and earlier.languages not in ("", "-".join(languages)):
            raise UserError(f"{output} was translated by a model of {earlier.languages}. Name another output.")
        if earlier and earlier.settings not in ("", self._settings):
            self._of_other_settings.append(name.as_posix())
        if earlier and earlier.source == digest:
            self.result.unchanged.append(name.as_posix())
            return None
        file_format = format_for(source, name)
        if file_format is None:
            self._copy(name, digest, earlier)
            return None
        return self._job(name, file_format, earlier)

    def _job(self, name: Path, file_format: Format, earlier: Entry | None) -> Job:
        source, output = self.source / name, self.output / name
        if earlier and not earlier.settings:  # It was a copy, and so is the base of any edits.
            if digest_of(output) != earlier.output:
                raise not_ours(output)
            earlier = replace(earlier, translation=output.read_bytes())
        if output.exists() and earlier is None:
            raise not_ours(output)
        job = Job(source, name, file_format, self.translator.handling.languages, earlier)
        require_targets(self.translator, job.parsed, source)
        return job

    def _copy(self, name: Path, digest: str, earlier: Entry | None) -> None:
        source, output, entry = self.source / name, self.output / name, Entry(name.as_posix(), digest, digest)
        found = digest_of(output) if output.exists() else None
        if found == digest and earlier is None:  # It is right already, and stays the user's own.
            self.result.unchanged.append(entry.name)
            return
        if found and earlier is None:
            raise not_ours(output)
        if earlier and earlier.settings:
            raise UserError(f"{output} is a translation, but its source now reads as data. Move it away to copy that.")
        if earlier and found not in (earlier.output, digest):
            logger.warning(printable(f"{source} has changed, but {output} was edited, so it stays"))
            self.ledger.note(replace(earlier, source=digest))
            self.result.unchanged.append(entry.name)
            return
        with self.ledger.writing(entry) as unfinished:
            shutil.copyfile(source, unfinished)
            unfinished.chmod(source.stat().st_mode & 0o777 | 0o200)
        self.result.copied.append(entry.name)
        if reason := reason_for_copying(source, self.translator.handling.languages):
            self._copied_for.setdefault(reason, []).append(entry.name)

    def _complete(self, jobs: list[Job]) -> None:
        """Translate and write. A catalogue with finished entries has a memory and a convention of its own."""
        alone = [[job] for job in jobs if job.parsed.finished_pairs]
        shared = [job for job in jobs if not job.parsed.finished_pairs]
        for group in filter(None, [shared, *alone]):
            try:
                self._translate(group)
                is_translated = True
            except UserError:  # The file that is at fault shows when each is translated apart.
                is_translated = False
            for job in group:
                with self._failing_alone(job.name):
                    if not is_translated:
                        self._translate([job])
                    self._finish(job)

    def _translate(self, jobs: list[Job]) -> None:
        translator = self.translator
        wanted = [(job, *item) for job in jobs for item in job.wanted(translator.search.context).items()]
        if not wanted:
            return
        memory = translator.memory
        if not translator.options.bare:
            memory = memory.led_by(jobs[0].parsed.finished_pairs)
        fingerprint = run_fingerprint(translator.ensemble.models, translator.options)
        record, is_done = BatchRecord(self.ledger.folder / "resume", fingerprint), False
        try:
            with progress_bar(len(wanted), "passages", is_shown=sys.stderr.isatty()) as progress:
                search = TrackedSearch(translator.search, progress, record)
                stream = Stream(search, translator.handling, True, progress, memory)
                stream.typography.learn_apostrophe(chain.from_iterable(job.known_translations for job in jobs))
                translated = chain.from_iterable(stream.translate_chunks(passage for _, _, passage in wanted))
                for (job, place, _), each in zip(wanted, translated, strict=True):
                    job.take(place, each)
            is_done = True
        finally:
            record.close(keeps=not is_done)

    def _finish(self, job: Job) -> None:
        results = job.finish(self.ledger, self._settings)
        self.result.translated.append(job.name.as_posix())
        self.result.passages += len(results)
        if self._keeps_results:
            self.results += results
            self.files += [job.name.as_posix()] * len(results)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return printable(", ".join(names[:_NAMED]) + more)
