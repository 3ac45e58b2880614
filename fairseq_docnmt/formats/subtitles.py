"""SubRip and WebVTT. The cues of one sentence form one passage, in which each change of cue or speaker is a mark."""

import html
import re
from collections.abc import Iterator
from functools import partial

import regex

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.subtitle_cues import TAG, Cue, subrip_cues, visible, webvtt_cues, with_own_lines
from fairseq_docnmt.formats.subtitle_writing import CueWriter, Turn
from fairseq_docnmt.text.lexicon import lexicon_of
from fairseq_docnmt.text.passage import PROSE, PassageBuilder, Role
from fairseq_docnmt.text.words import has_words

_INSIDE_A_CUE = re.compile(
    r"(?P<ruby><rt\b[^<>]*>[^<>]*(?:</rt>)?)|(?P<foreign><lang(?:\.\S*)?[ \t]+(?P<language>[\w-]+)\s*>)"
    rf"|(?P<tag>{TAG})|(?P<entity>&#?\w{{2,32}};)|(?P<sign>[♪♫])|(?P<space>(?:\\[hN])+)"
)
_TAGS = rf"(?P<tags>(?:{TAG})*+[ \t]*)"
_DASH = r"[-–—](?!\d)[ \t]*|(?:>>|&gt;&gt;)[ \t]*"
_NAME = r"\p{Lu}[\p{Lu}.'’-]*(?: [\p{Lu}\d#&][\p{Lu}\d.'’-]*){0,2}"
_LABEL = rf"(?P<name>{_NAME})(?P<aside> ?[(\[][^()\[\]]*[)\]])?(?P<colon> ?:(?:[ \t]+|$|(?=[\p{{L}}<])))"
_CAPITALISED = r"\p{Lu}[\w.'’-]*(?: [\p{Lu}\d][\w.'’-]*){0,2}"
_OPENING = regex.compile(rf"{_TAGS}(?P<dash>{_DASH})?(?:{_LABEL}|(?P<name>{_CAPITALISED})(?P<colon>:[ \t]+))?")
_SPEAKER = regex.compile(rf"{_TAGS}(?:{_DASH}|{_LABEL}|[♪♫])|(?:(?!<v[ .\t]){TAG}|[ \t])*+<v[ .\t]")
"""A line that starts so is another speaker's."""
_PERHAPS_SPEAKER = regex.compile(rf"\s*<(?:font |c\.)|{_TAGS}(?:[(\[]|{_CAPITALISED} ?(?:\([^()]*\))?:(?!\S))")
"""A colour, a sound or a name in lower case, which starts a turn unless a sentence runs into it."""
_SECOND_SPEAKER = regex.compile(rf"(?<=[.!?…])[ \t]+(?=[-–—][ \t]*\p{{L}}|{_NAME}: )")
_ROLES = re.compile(
    r"\b(?:ALL|ANNOUNCER|AUDIENCE|BOTH|BOY|CHILD|CHILDREN|CROWD|DOCTOR|DRIVER|FATHER|GIRL|GUARD|HOST|INTERVIEWER|MAN|MEN|"
    r"MOTHER|NARRATOR|NURSE|OFFICER|REPORTER|SOLDIER|SPEAKER|STUDENT|TEACHER|VOICE|WAITER|WOMAN|WOMEN|"
    r"CAUTION|CHAPTER|DANGER|DAY|NOTE|PART|STEP|WARNING)\b"
)
"""A label with one of these words is translated. Any other is a name, which a model would take for a word."""
_SOUND = re.compile(r"(?:[-–—] ?)?(?:\[[^\[\]]*\]|\([^()]*\))")
_TIMESTAMP = re.compile(r"<[\d:.]+>")
_ENDS_A_SENTENCE = re.compile(r"(?:[.!?…。！？][\"”’»']?|[\])♪♫])$")
_TRAILS_OFF, _GOES_ON = re.compile(r"(?:\.\.\.|…)$"), re.compile(r"(?:\.\.\.|…)\s*")
_LONGEST_PAUSE, _MOST_CUES = 3, 10


class _SubRip(EditedText):
    def __init__(self, content: bytes, name: str, languages: tuple[str, str]) -> None:
        super().__init__(content, name, languages)
        self.syntax = PROSE
        group: list[Cue] = []
        for cue in with_own_lines(self._cues()):
            if group and not (len(group) < _MOST_CUES and _continues(group[-1], cue)):
                self._add_cues(group)
                group = []
            group.append(cue)
        if group:
            self._add_cues(group)

    def _cues(self) -> Iterator[Cue]:
        return subrip_cues(self)

    def _escaped(self, text: str) -> str:
        """What a player would take for markup, and the format cannot escape, becomes a sign that looks like it."""
        text = re.sub(r"(?<=\d:\d\d):(?=\d\d?[,.]\d)", "∶", text)
        return re.sub("--+>", "→", text).translate(str.maketrans("<>{}\\", "‹›()⧵"))

    def _unescaped(self, entity: str) -> str:
        return entity

    def _add_cues(self, cues: list[Cue]) -> None:
        turns = [turn for cue in cues for turn in _turns(self.text, cue, cue is not cues[0], cue is not cues[-1])]
        builder = PassageBuilder(self.line_at(turns[0].start))
        for before, turn in zip([None, *turns], turns, strict=False):
            if before:
                role = Role.BREAK if before.cue is turn.cue else Role.SPACE
                builder.add(role, slice(before.end, turn.start), name="line" if role is Role.BREAK else "cue")
            text = re.sub(TAG, "", turn.text) if turn.has_timings else turn.text
            for number, speech in enumerate(_SECOND_SPEAKER.split(text)):
                builder.add_text(" " * bool(number))
                self._add_speech(builder, speech)
        passage, writer = builder.build(), CueWriter(self, turns, self._escaped)
        self.add(passage, turns[0].start, turns[-1].end, writer.write)
        self.mend_with(passage, writer.mend)
        for cue in cues:
            for line in cue.repeats:
                self.add(passage, *line.span(), partial(writer.write_repeat, cue, line[0]))

    def _add_speech(self, builder: PassageBuilder, text: str) -> None:
        """Add a speaker's words, after any dash and name."""
        opening = _OPENING.match(text)
        name = opening["name"] or ""
        has_label = name.isupper() or (name and self._is_a_name(name))
        if not (has_label or opening["dash"]):
            self._add_words(builder, text)
            return
        self._add_words(builder, opening["tags"])
        if opening["dash"]:
            builder.add(Role.BREAK, opening["dash"])
        if has_label:
            is_sentence = " " in name and text.isupper()
            if is_sentence or _ROLES.search(name):
                builder.add_text(name)
            else:
                builder.add(Role.BREAK, name)
            self._add_words(builder, opening["aside"] or "")
            builder.add(Role.BREAK, opening["colon"])
        self._add_words(builder, text[opening.end(0 if has_label else "dash") :])

    def _is_a_name(self, label: str) -> bool:
        """Tell `Ann:` from `Remember:`, which is part of its sentence."""
        lexicon = lexicon_of(self.languages[0])
        return not (lexicon.is_empty or any(map(lexicon.is_common, label.split())))

    def _add_words(self, builder: PassageBuilder, text: str) -> None:
        done = 0
        while found := _INSIDE_A_CUE.search(text, done):
            builder.add_text(text[done : found.start()])
            done, name = found.end(), re.match(r"<(/?)([a-zA-Z]+)", found[0])
            if found["entity"]:
                builder.add_text(self._unescaped(found[0]), found[0])
            elif found["foreign"] and self.is_other_language(found["language"]):
                words, closing, _ = text[done:].partition("</lang>")
                builder.add(Role.WORD, found[0] + words + closing, name=visible(words))
                done += len(words + closing)
            elif found["foreign"]:
                tag = found[0][: found.start("language") - found.start()] + f"{self.target_tag}>"
                builder.add(Role.OPEN, tag, name="lang")
            elif found["space"] or (name and name[2] == "v"):
                builder.add(Role.BREAK, found[0])
            elif name and found["tag"]:
                builder.add(Role.CLOSE if name[1] else Role.OPEN, found[0], name=name[2].lower())
            else:
                builder.add(Role.POINT, found[0])
        builder.add_text(text[done:])


class _WebVtt(_SubRip):
    allows_lone_returns = True

    def _cues(self) -> Iterator[Cue]:
        return webvtt_cues(self)

    def _escaped(self, text: str) -> str:
        return super()._escaped(html.escape(text, quote=False))

    def _unescaped(self, entity: str) -> str:
        # A reference to a line break would end the cue, if it were written out.
        return re.sub(r"[\r\n]", " ", html.unescape(entity))


def _continues(before: Cue, cue: Cue) -> bool:
    if cue.seconds[0] - before.seconds[1] > _LONGEST_PAUSE or _SPEAKER.match(cue.lines[0][0]):
        return False
    if not (has_words(before.words) and has_words(cue.words)) or _PERHAPS_SPEAKER.match(cue.words):
        return False
    if _TRAILS_OFF.search(before.words):
        return cue.words[0].islower() or bool(_GOES_ON.match(cue.words))
    return not _ENDS_A_SENTENCE.search(before.words)


def _turns(source: str, cue: Cue, has_begun: bool, goes_on: bool) -> list[Turn]:
    """Divide a cue among its speakers. The dots that join it to its neighbours in one sentence are left out."""
    turns: list[Turn] = []
    for line in cue.lines:
        first, last = line.start(), line.start() + len(line[0].rstrip())
        if line is cue.lines[0] and has_begun and (dots := _GOES_ON.match(source, first, last - 1)):
            first = dots.end()
        if (
            line is cue.lines[-1]
            and goes_on
            and not cue.rolls
            and (dots := _TRAILS_OFF.search(source, first + 1, last))
        ):
            last = dots.start()
        text = source[first:last]
        before = visible(turns[-1].text[-200:]) if turns else ""
        if not turns or _starts_a_turn(turns[-1].text, before, text):
            turns.append(Turn(cue, first, last, text))
        elif text:
            turns[-1].end, turns[-1].text = last, f"{turns[-1].text} {text}"
            turns[-1].breaks_at_sentence |= bool(_ENDS_A_SENTENCE.search(before)) and visible(text)[:1].isupper()
    for turn in turns:
        turn.has_timings = bool(_TIMESTAMP.search(turn.text))
    return turns


def _starts_a_turn(turn_before: str, words_before: str, line: str) -> bool:
    if not (visible(line) and words_before):
        return False
    if _SPEAKER.match(line) or _SOUND.fullmatch(words_before):
        return True
    has_ended = _ENDS_A_SENTENCE.search(words_before) or _PERHAPS_SPEAKER.match(visible(turn_before[:200]))
    return bool(has_ended and _PERHAPS_SPEAKER.match(line))


SUBRIP = Format(endings=(".srt",), parse=_SubRip)
WEBVTT = Format(endings=(".vtt",), parse=_WebVtt)
