"""SubRip and WebVTT. The cues of one sentence form one passage, in which each change of cue is a mark."""

import html
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.wrapping import MAX_WIDTH, wrapped
from fairseq_docnmt.text.passage import MARK, Expand, Passage, PassageBuilder, Role

_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?)(?:[.,:]\d{1,3})?"
_TIMING = re.compile(rf"[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}(?:\s.*)?")
_LINE = re.compile(r"[^\r\n]*(?=\r*\n)|[^\r\n]+")
_NOT_CUES = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_TAG = r"</?[a-zA-Z][^<>\n]*>|<[\d:.]+>|\{\\[^{}\n]*\}"
_INSIDE_A_CUE = re.compile(rf"(?P<tag>{_TAG})|(?P<entity>&#?\w{{2,8}};)|(?P<sign>[♪♫])")
_TURN = re.compile(rf"(?P<tags>(?:{_TAG})*)(?P<dash>[-–—](?!\d)[ \t]*|(?:>>|&gt;&gt;)[ \t]*)|(?=<v[ .]|[♪♫])")
_SECOND_SPEAKER = re.compile(r"(?<=[.!?…])[ \t]+(?=[-–—][ \t]*[^\W\d])")
_ENDS_A_SENTENCE = re.compile(r"(?:[.!?…。！？][\"”’»']?|[\])♪♫])$")
_TRAILS_OFF, _GOES_ON = re.compile(r"(?:\.\.\.|…)$"), re.compile(r"(?:\.\.\.|…)\s*")
_LONGEST_PAUSE, _MOST_CUES = 3, 10
_NEXT_CUE, _NEXT_LINE = "cue", "line"


class _Cue(NamedTuple):
    seconds: tuple[int, int]
    lines: list[re.Match[str]]

    @property
    def words(self) -> str:
        return re.sub(_TAG, "", " ".join(line[0] for line in self.lines)).strip()


def _parse_subrip(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    return _with_passages(EditedText(content, name, languages), _harmless, is_webvtt=False)


def _parse_webvtt(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file = EditedText(content, name, languages)
    if not file.text.startswith("WEBVTT"):
        raise file.error(0, "a WebVTT file starts with WEBVTT. If this is SubRip, end its name in .srt.")
    return _with_passages(file, lambda text: _harmless(html.escape(text, quote=False)), is_webvtt=True)


def _harmless(text: str) -> str:
    """What a player would take for markup, and the format cannot escape, becomes a sign that looks like it."""
    text = re.sub(r"(?<=\d:\d\d):(?=\d\d?[,.]\d)", "∶", text)
    return re.sub("--+>", "→", text).translate(str.maketrans("<>{}\\", "‹›()⧵"))


def _with_passages(file: EditedText, escape: Callable[[str], str], is_webvtt: bool) -> EditedText:
    group: list[_Cue] = []
    for cue in (cue for cue in _cues(file, is_webvtt) if cue.lines):
        if group and not (len(group) < _MOST_CUES and _continues(group[-1], cue)):
            _add(file, group, escape, is_webvtt)
            group = []
        group.append(cue)
    if group:
        _add(file, group, escape, is_webvtt)
    return file


def _cues(file: EditedText, is_webvtt: bool) -> Iterator[_Cue]:
    lines, place = [], 0
    while line := _LINE.match(file.text, place):
        lines.append(line)
        place = file.text.find("\n", line.end()) + 1 or len(file.text)
    cue, is_skipped = None, False
    for number, line in enumerate(lines):
        is_label = number + 1 < len(lines) and "-->" in lines[number + 1][0]
        if not line[0].strip():
            yield from filter(None, [cue])
            cue, is_skipped = None, False
        elif "-->" in line[0] and (not cue or _TIMING.fullmatch(line[0]) or re.match(r"\s*\d+:", line[0])):
            if not (timing := _TIMING.fullmatch(line[0])):
                raise file.error(line.start(), "the times cannot be read. Write them as 00:01:02,000 --> 00:01:04,500.")
            yield from filter(None, [cue])
            parts = [int(part or 0) for part in timing.groups()]
            start, end = (3600 * hours + 60 * minutes + seconds for hours, minutes, seconds in (parts[:3], parts[3:]))
            cue, is_skipped = _Cue((start, end), []), False
        elif cue and not (is_label and line[0].strip().isdigit()):
            cue.lines.append(line)
        elif is_webvtt and not cue and (is_skipped or _NOT_CUES.match(line[0])):
            is_skipped = True
        elif not is_label:
            raise file.error(line.start(), "a cue without times. Add them, or remove the blank line above.")
    yield from filter(None, [cue])


def _continues(before: _Cue, cue: _Cue) -> bool:
    if cue.seconds[0] - before.seconds[1] > _LONGEST_PAUSE or _TURN.match(cue.lines[0][0]):
        return False
    if not all(any(map(str.isalpha, words)) for words in (before.words, cue.words)) or cue.words[0] in "[(":
        return False
    if _TRAILS_OFF.search(before.words):
        return cue.words[0].islower() or bool(_GOES_ON.match(cue.words))
    return not _ENDS_A_SENTENCE.search(before.words)


def _add(file: EditedText, cues: list[_Cue], escape: Callable[[str], str], is_webvtt: bool) -> None:
    source, start = file.text, cues[0].lines[0].start()
    passage, done = PassageBuilder(file.line_at(start)), start
    for cue in cues:
        for line in cue.lines:
            first, last = line.start(), line.start() + len(line[0].rstrip())
            if line is cue.lines[0] and cue is not cues[0]:
                first = dots.end() if (dots := _GOES_ON.match(source, first, last)) else first
                passage.add(Role.SPACE, slice(done, first), name=_NEXT_CUE)
            elif first > start and _TURN.match(source, first, last):
                passage.add(Role.BREAK, slice(done, first), name=_NEXT_LINE)
            elif first > start:
                passage.add_text(" ")
            if line is cue.lines[-1] and cue is not cues[-1] and (dots := _TRAILS_OFF.search(source, first + 1, last)):
                last = dots.start()
            for number, turn in enumerate(_SECOND_SPEAKER.split(source[first:last])):
                passage.add_text(" " * bool(number))
                _add_turn(passage, turn, is_webvtt)
            done = last
    file.add(passage.build(), start, done, partial(_written, escape, file.newline))


def _add_turn(passage: PassageBuilder, text: str, is_webvtt: bool) -> None:
    if (turn := _TURN.match(text)) and turn["dash"]:
        _add_turn(passage, turn["tags"], is_webvtt)
        passage.add(Role.BREAK, turn["dash"])
        text = text[turn.end() :]
    done = 0
    for found in _INSIDE_A_CUE.finditer(text):
        passage.add_text(text[done : found.start()])
        done = found.end()
        if found["entity"]:
            passage.add_text(html.unescape(found[0]) if is_webvtt else found[0], found[0])
        elif name := re.match(r"<(/?)([a-zA-Z]+)", found[0]):
            passage.add(Role.CLOSE if name[1] else Role.OPEN, found[0], name=name[2].lower())
        else:
            passage.add(Role.POINT, found[0])
    passage.add_text(text[done:])


def _written(escape: Callable[[str], str], newline: str, passage: Passage, expand: Expand) -> str:
    """Share the translation out among its cues, and break each speaker's turn into lines."""

    def visible(text: str) -> str:
        return html.unescape(re.sub(_TAG, "", passage.write(text, str, expand)))

    def turn(text: str, before: str, after: str) -> str:
        """`before` and `after` are the markup around it, which may hold the dots of a sentence that goes on."""
        dots = len(before) - len(before.rstrip(".…")), len(after) - len(after.lstrip(".…"))
        text = text.rstrip(", ") if dots[1] else text
        # A leading dash would be taken for a speaker's.
        text = re.sub(rf"^((?:\s|{MARK.pattern})*)[-–—]+(?!\d)\s*", r"\1", text)
        text = text if visible(text).strip() else f"{text}…"
        lines = wrapped(text, lambda part: len(visible(part)), MAX_WIDTH - sum(dots))
        return newline.join(passage.write(line, escape, expand) for line in lines)

    translation, written, done, between = passage.translation, "", 0, ""
    for found in MARK.finditer(translation):
        mark = passage.marks[found[0]]
        if mark.name in (_NEXT_CUE, _NEXT_LINE) and mark.role in (Role.SPACE, Role.BREAK):
            before, between = between, expand(mark.markup)
            written += turn(translation[done : found.start()], before, between) + between
            done = found.end()
    return written + turn(translation[done:], between, "")


SUBRIP = Format(endings=(".srt",), parse=_parse_subrip)
WEBVTT = Format(endings=(".vtt",), parse=_parse_webvtt)
