"""One file of a folder, from its parsing to the writing of its translation."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from textwrap import shorten

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.merging.text import merge_text
from fairseq_docnmt.formats.registry import MAX_WHOLE_BYTES
from fairseq_docnmt.specification.context import ContextUse
from fairseq_docnmt.text.passage import Passage
from fairseq_docnmt.translation.folders.ledger import Entry, Ledger
from fairseq_docnmt.translation.folders.stored_passages import keys_of, restored, stored
from fairseq_docnmt.translation.results import TranslatedPassage, Translation, log_findings

logger = logging.getLogger(__name__)

_QUOTED_LINES, _QUOTED_WIDTH = 10, 300


class Job:
    """`earlier` is the entry of the translation that the output folder holds, if it holds one."""

    def __init__(
        self, source: Path, name: Path, file_format: Format, languages: tuple[str, str], earlier: Entry | None
    ) -> None:
        self.source, self.name, self.languages = source, name, languages
        self.format, self.earlier = file_format, earlier
        if source.stat().st_size > MAX_WHOLE_BYTES:
            raise UserError(f"{source} has more than {MAX_WHOLE_BYTES:,} bytes. Split it.")
        content = source.read_bytes()
        self.size, self._digest = len(content), hashlib.sha256(content).hexdigest()
        assert file_format.parse
        self._parse, self.parsed = file_format.parse, file_format.parse(content, str(source), languages)
        self._passages = list(self.parsed.passages)
        self._keys, self._known = keys_of(self._passages), earlier.passages if earlier else {}
        self._new = {place for place, key in enumerate(self._keys) if key not in self._known}
        self._translated: dict[int, TranslatedPassage] = {}

    @property
    def known_translations(self) -> list[str]:
        return [facts["translation"] for facts in self._known.values()]

    def wanted(self, context: ContextUse) -> dict[int, Passage]:
        """Return, by place, the passages to translate: the new ones, and those that the model reads beside them."""
        around = range(-context.depth, 1 + context.reads_next)
        places = {place + offset for place in self._new for offset in around} & set(range(len(self._passages)))
        wanted = {place: self._passages[place] for place in sorted(places)}
        for place in places - {place + 1 for place in places}:
            wanted[place] = replace(wanted[place], opens_document=True)
        return wanted

    def take(self, place: int, translated: TranslatedPassage) -> None:
        if place in self._new:
            self._translated[place] = translated

    def finish(self, ledger: Ledger, settings: str) -> list[Translation]:
        """Write the file, and return the results of its new passages."""
        translated, facts = [], {}
        for place, (key, passage) in enumerate(zip(self._keys, self._passages, strict=True)):
            is_new = place in self._new
            translated.append(self._translated[place].passage if is_new else restored(self._known[key], passage))
            facts[key] = stored(translated[-1], passage) if is_new else self._known[key]
        translation, written = self.parsed.render(translated)
        settings = self.earlier.settings if self.earlier and len(self._new) < len(facts) else settings
        entry = Entry(self.name.as_posix(), self._digest, "", "-".join(self.languages), settings, facts, translation)
        with ledger.writing(entry) as unfinished:
            unfinished.write_bytes(self._with_edits(translation, ledger))
        log_findings((written[place] for place in sorted(self._new)), self.source)
        return list(self._results(written))

    def _results(self, written: list[Passage]) -> Iterator[Translation]:
        for place, each in self._translated.items():
            if each.sentences or written[place].findings:
                yield each._replace(passage=written[place]).result(None, self.parsed.show)

    def _with_edits(self, translation: bytes, ledger: Ledger) -> bytes:
        """The output is read only now, since a reviewer may have saved it while the model worked."""
        output = ledger.output / self.name
        if not output.exists():
            return translation
        if self.earlier is None:
            raise not_ours(output)
        written, reviewed = self.earlier.translation, output.read_bytes()
        if reviewed == written or translation == written:
            return translation if reviewed == written else reviewed
        if self.format.merge:
            content = self.format.merge(written, reviewed, translation)
            if content is None:
                raise _cannot_merge(output, "The source has changed where it was edited.")
            return content
        merged = merge_text(written, reviewed, translation, self.format.entries)
        if (fault := self._fault_in(merged.content, output)) and not self._fault_in(translation, output):
            raise _cannot_merge(output, f"With its edits, the new translation would not parse ({fault}).")
        if merged.displaced:
            copy = ledger.set_aside(self.name)
            _warn(f"{output}: edits made way for changes in the source. They are kept in {copy}:", merged.displaced)
        if merged.blended:
            _warn(f"{output}: the source has changed beside these edits, so read them again:", merged.blended)
        return merged.content

    def _fault_in(self, content: bytes, output: Path) -> UserError | None:
        source, target = self.languages
        try:
            self._parse(content, str(output), (source if self.format.is_bilingual else target, target))
        except UserError as error:
            return error
        return None


def not_ours(output: Path) -> UserError:
    return UserError(f"{output} was not written by this command, so it stays. Move it away to have it written.")


def _cannot_merge(output: Path, reason: str) -> UserError:
    return UserError(f"{output} stays as the reviewer left it. {reason} Move it away to have it translated anew.")


def _warn(message: str, lines: list[str]) -> None:
    quoted = [shorten(line, _QUOTED_WIDTH) for line in lines[:_QUOTED_LINES]]
    more = [f"and {len(lines) - _QUOTED_LINES} more"] if lines[_QUOTED_LINES:] else []
    logger.warning("\n    ".join([message, *quoted, *more]))
