"""Sharing a translation out among its cues, and laying each cue out in lines."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import regex

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.subtitle_cues import TAG, Cue, visible
from fairseq_docnmt.formats.wrapping import MAX_LINES, MAX_WIDTH, STRETCHED_WIDTH, words_of, wrapped
from fairseq_docnmt.text.passage import MARK, Expand, Markup, Passage
from fairseq_docnmt.text.words import UNSPACED

_WORD = regex.compile(rf"{UNSPACED.pattern}|(?:(?!{UNSPACED.pattern})\S)+")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?…])\s+(?![\s?!;:»–—-])")
_DOTS = re.compile("[.… ]*")
_LEADING_DASH = re.compile(rf"^((?:\s|{MARK.pattern})*)[-–—]+(?!\d)\s*")


@dataclass(eq=False)
class Turn:
    """What one speaker says in one cue. It starts a line."""

    cue: Cue
    start: int
    end: int
    text: str
    """The source, on one line."""
    has_timings: bool = False
    """If so, its tags are no marks of the passage. They keep their order, and are spread over the new words."""
    breaks_at_sentence: bool = False
    """Whether a line of the source ends with a sentence, so that the next may be another speaker's."""


class _Share(NamedTuple):
    turn: Turn
    separator: str
    """The mark for all that lies between the turn before and this one."""
    text: str


class CueWriter:
    """Writes the translation of one passage, which is that of these turns."""

    def __init__(self, file: EditedText, turns: Sequence[Turn], escape: Callable[[str], str]) -> None:
        self.file, self.turns, self.escape = file, turns, escape
        self._gaps = {before.end: turn for before, turn in zip(turns, turns[1:], strict=False)}

    def mend(self, passage: Passage) -> Passage:
        """Move words from a cue that is too full to a neighbour in the same sentence, and report what is left."""
        shares = self._shares(passage)
        for number in range(len(shares) - 1):
            self._even_out(passage, shares, number, number + 1)
        for number in reversed(range(1, len(shares))):
            self._even_out(passage, shares, number, number - 1)
        findings = []
        for cue, own in groupby(shares, key=lambda share: share.turn.cue):
            by_turn = self._laid_out(passage, list(own))
            widths = [self._width(passage, line) for lines in by_turn for line in lines]
            widest_before = max(len(visible(line[0])) for line in cue.lines)
            is_too_high = len(widths) > max(MAX_LINES, len(cue.lines))
            if not cue.rolls and (is_too_high or max(widths) > max(MAX_WIDTH, widest_before)):
                size = f"{len(widths)} lines of up to {max(widths)} characters"
                line = self.file.line_at(cue.lines[0].start())
                findings.append(Finding("long-cue", f"the cue at line {line} takes {size}; shorten it"))
        translation = "".join(share.separator + share.text for share in shares)
        return replace(passage.with_findings(*findings), translation=translation)

    def write(self, passage: Passage, expand: Expand) -> str:
        written = []
        for _, grouped in groupby(self._shares(passage), key=lambda share: share.turn.cue):
            shares = list(grouped)
            for share, lines in zip(shares, self._laid_out(passage, shares), strict=True):
                text = self.file.newline.join(passage.write(line, self.escape, expand) for line in lines)
                written.append(passage.write(share.separator, str, expand))
                written.append(_with_tags_of(share.turn.text, text) if share.turn.has_timings else text)
        return "".join(written)

    def write_repeat(self, cue: Cue, source: str, passage: Passage, expand: Expand) -> str:
        """Write a line that shows a cue's words again, with its own tags."""
        texts = (self._tidied(passage, share) for share in self._shares(passage) if share.turn.cue is cue)
        return _with_tags_of(source, visible(passage.write(" ".join(texts), self.escape, expand)) or "…")

    def _shares(self, passage: Passage) -> list[_Share]:
        shares, turn, separator, done = [], self.turns[0], "", 0
        for found in MARK.finditer(passage.translation):
            markup = passage.marks[found[0]].markup
            if len(markup) == 1 and isinstance(markup[0], slice) and markup[0].start in self._gaps:
                shares.append(_Share(turn, separator, passage.translation[done : found.start()]))
                turn, separator, done = self._gaps[markup[0].start], found[0], found.end()
        return [*shares, _Share(turn, separator, passage.translation[done:])]

    def _even_out(self, passage: Passage, shares: list[_Share], full: int, other: int) -> None:
        nearby = [share.turn.cue for share in shares[max(0, full - 2) : full + 3]]
        cue, neighbour = shares[full].turn.cue, shares[other].turn.cue
        if nearby.count(cue) > 1 or nearby.count(neighbour) > 1 or cue.rolls:
            return
        giving, taking = words_of(shares[full].text), words_of(shares[other].text)
        while not self._fits(passage, giving):
            word = giving[-1] if other > full else giving[0]
            taking = [word, *taking] if other > full else [*taking, word]
            giving = giving[:-1] if other > full else giving[1:]
            if MARK.search(word + shares[other].text) or not giving or not self._fits(passage, taking):
                return
            shares[full] = shares[full]._replace(text=" ".join(giving))
            shares[other] = shares[other]._replace(text=" ".join(taking))

    def _fits(self, passage: Passage, words: list[str]) -> bool:
        return len(wrapped(" ".join(words), lambda part: self._width(passage, part), MAX_WIDTH)) <= MAX_LINES

    def _laid_out(self, passage: Passage, shares: list[_Share]) -> list[list[str]]:
        """Return the lines of each turn of one cue."""
        if shares[0].turn.cue.rolls:
            return [[self._tidied(passage, share).strip()] for share in shares]
        usual = [self._lines(passage, share, MAX_WIDTH, len(shares) == 1) for share in shares]
        if sum(map(len, usual)) <= MAX_LINES:
            return usual
        stretched = [self._lines(passage, share, STRETCHED_WIDTH, False) for share in shares]
        return min(usual, stretched, key=lambda by_turn: sum(map(len, by_turn)))

    def _lines(self, passage: Passage, share: _Share, limit: int, is_alone: bool) -> list[str]:
        text, limit = self._tidied(passage, share).strip(), limit - sum(self._dots_around(share.turn))
        if is_alone and share.turn.breaks_at_sentence:
            halves = [[text[: gap.start()], text[gap.end() :]] for gap in _BETWEEN_SENTENCES.finditer(text)]
            by_width = {max(self._width(passage, line) for line in lines): lines for lines in halves}
            if min(by_width, default=limit + 1) <= limit:
                return by_width[min(by_width)]
        return wrapped(text, lambda part: self._width(passage, part), limit)

    def _tidied(self, passage: Passage, share: _Share) -> str:
        text = share.text.rstrip(", ") if self._dots_around(share.turn)[1] else share.text
        text = _LEADING_DASH.sub(r"\1", text)  # It would be taken for a speaker's.
        return text if self._width(passage, text.strip()) else f"{text}…"

    def _dots_around(self, turn: Turn) -> tuple[int, int]:
        """Count the dots of a sentence that goes on, which stay with their cue and outside the passage's text."""
        before = _DOTS.fullmatch(self.file.text, turn.cue.lines[0].start(), turn.start)
        after = _DOTS.fullmatch(self.file.text, turn.end, turn.cue.lines[-1].end())
        return len(before[0]) if before else 0, len(after[0].strip()) if after else 0

    def _width(self, passage: Passage, text: str) -> int:
        return len(html.unescape(re.sub(TAG, "", passage.write(text, str, self._as_in_source))))

    def _as_in_source(self, markup: Markup) -> str:
        return "".join(part if isinstance(part, str) else self.file.text[part] for part in markup)


def _with_tags_of(source: str, text: str) -> str:
    """Put the tags of a source into a text, in the same order, and each after the same share of the words."""
    source_ends = [word.end() for word in _WORD.finditer(re.sub(TAG, "", source))]
    words, written, done, hidden, before = [word.span() for word in _WORD.finditer(text)], [], 0, 0, 0
    for tag in re.finditer(TAG, source):
        shown, hidden = tag.start() - hidden, hidden + len(tag[0])
        while before < len(source_ends) and source_ends[before] <= shown:
            before += 1
        count = max(bool(before), round(before * len(words) / max(1, len(source_ends))))
        is_after_space = before == 0 or shown > source_ends[before - 1]
        place = words[count][0] if is_after_space and count < len(words) else words[count - 1][1]
        written += [text[done:place], tag[0]]
        done = max(done, place)
    return "".join(written) + text[done:]
