"""The cues of SubRip and WebVTT files: their times, and where their lines of text lie."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.text.words import has_words

TAG = r"</?[a-zA-Z][^<>\n]*>|<[\d:.]+>|\{(?:\\|[a-zA-Z]:)[^{}\n]*\}"
Line = re.Match[str]

_TIME = r"(?:(\d{1,20}):)?(\d\d?):(\d\d?)(?:[.,:]\d{1,3})?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:[^\d.,:].*)?")
_LINE = re.compile(r"[^\r\n]*")
_LINE_END = re.compile(r"\r*\n|\r")
_NOT_CUES = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
_LANGUAGE = re.compile(r"(?i)language:[ \t]*([\w-]+)\s*")
_DATA = re.compile(r"""\s*(?:\{\s*["}]|\[\s*[{"])|\S+\.(?:jpe?g|png|webp|gif|avif)(?:[#?]\S*)?\s*$""")
"""A track may hold JSON, or the names of pictures, for a program."""
_STRAY = Finding("untranslated", "this text has no times, so no player shows it, and it is not translated")


@dataclass(eq=False)
class Cue:
    seconds: tuple[int, int]
    lines: list[Line] = field(default_factory=list)
    rolls: bool = False
    """Whether it is one line of captions that roll up, and so must stay one line."""
    repeats: list[Line] = field(default_factory=list)
    """The lines of later cues that show this one's again."""

    @property
    def words(self) -> str:
        return visible(" ".join(line[0] for line in self.lines))


def visible(text: str) -> str:
    return re.sub(TAG, "", text).strip()


def subrip_cues(file: EditedText) -> Iterator[Cue]:
    lines, cue = list(_lines(file.text)), None
    for number, line in enumerate(lines):
        is_label = number + 1 < len(lines) and "-->" in lines[number + 1][0]
        if not line[0].strip():
            yield from filter(None, [cue])
            cue = None
        elif "-->" in line[0] and (not cue or _TIMING.fullmatch(line[0]) or re.match(r"\s*\d+:", line[0])):
            yield from filter(None, [cue])
            cue = _cue_at(file, line, ",")
        elif cue and not (is_label and line[0].strip().isdigit()):
            cue.lines.append(line)
        elif not is_label:
            raise file.error(line.start(), "a cue without times. Add them, or remove the blank line above.")
    yield from filter(None, [cue])


def webvtt_cues(file: EditedText) -> Iterator[Cue]:
    if not file.text.startswith("WEBVTT"):
        raise file.error(0, "a WebVTT file starts with WEBVTT. If this is SubRip, end its name in .srt.")
    header, *blocks = _blocks(file.text)
    for line in header:
        if language := _LANGUAGE.fullmatch(file.text, *line.span()):
            file.require_source_language(language[1], line.start())
            file.edit(*language.span(1), file.target_tag)
    for block in blocks:
        timing = next((number for number, line in enumerate(block) if _is_timing(line)), None)
        if timing is not None:
            cue = _cue_at(file, block[timing], ".")
            cue.lines = block[timing + 1 :]
            if not _DATA.match(" ".join(line[0] for line in cue.lines)):
                yield cue
        elif not _NOT_CUES.match(block[0][0].lstrip()) and any(has_words(line[0]) for line in block):
            file.report(block[0].start(), _STRAY)


def _blocks(text: str) -> Iterator[list[Line]]:
    """As in the standard, a block ends at an empty line, or where times come too late to be its own."""
    block: list[Line] = []
    for line in _lines(text):
        has_times = _is_timing(line) and bool(block)
        if has_times and (len(block) > 1 or _is_timing(block[0]) or block[0].start() == 0):
            # Editors leave spaces on the line between cues, and the next one's id then follows it.
            has_id = len(block) > 2 and not block[-2][0].strip() and not _is_timing(block[-3])
            next_id = [block.pop()] if has_id else []
            yield block
            block = next_id
        if line[0]:
            block.append(line)
        elif block:
            yield block
            block = []
    yield from filter(None, [block])


def _is_timing(line: Line) -> bool:
    return "-->" in line[0] and line[0].lstrip()[0].isdigit()


def _lines(text: str) -> Iterator[Line]:
    place: int | None = 0
    while place is not None and (line := _LINE.match(text, place)):
        yield line
        ending = _LINE_END.match(text, line.end())
        place = ending.end() if ending else None


def _cue_at(file: EditedText, line: Line, point: str) -> Cue:
    if not (timing := _TIMING.fullmatch(line[0])):
        example = f"00:01:02{point}000 --> 00:01:04{point}500"
        raise file.error(line.start(), f"the times cannot be read. Write them as {example}.")
    parts = [int(part or 0) for part in timing.groups()]
    start, end = (3600 * hours + 60 * minutes + seconds for hours, minutes, seconds in (parts[:3], parts[3:]))
    return Cue((start, end))


def with_own_lines(cues: Iterator[Cue]) -> list[Cue]:
    """Return the cues that say something new, without the lines around it that show nothing."""
    shown = []
    for cue in cues:
        numbers = [number for number, line in enumerate(cue.lines) if visible(line[0])]
        if numbers:
            cue.lines = cue.lines[numbers[0] : numbers[-1] + 1]
            shown.append(cue)
    rolled = [after for before, after in zip(shown, shown[1:], strict=False) if _repeats(after, before)]
    if 3 * len(rolled) < len(shown) or all(len(cue.lines) == 1 for cue in rolled):
        return shown
    fresh = shown[:1]
    for cue in shown[1:]:
        if len(fresh[-1].lines) == 1 and _repeats(cue, fresh[-1]):
            fresh[-1].repeats.append(cue.lines.pop(0))
        if cue.lines:
            fresh.append(cue)
    for cue in fresh:
        cue.rolls = len(cue.lines) == 1
    return fresh


def _repeats(cue: Cue, before: Cue) -> bool:
    return visible(cue.lines[0][0]) == visible(before.lines[-1][0])
