"""Short names that a model copies, in place of the spans that it must not touch."""

import re
from collections.abc import Iterable
from itertools import chain, count

from fairseq_docnmt.text.passage import MARK, MARKS, Mark, Passage
from fairseq_docnmt.text.placeholders import BRACES, COUNT, PRINTF, TEMPLATE

_FAMILIES = (("X", 71), ("P", 23))
"""Each family of stand-ins has its letter for names, and its first number for counts."""
FAMILIES = len(_FAMILIES)
_RUN = re.compile(rf"[{MARKS}](?:[/:.,=#_|-]{{0,3}}[{MARKS}])*")
"""Spans that touch, as in `%s:%d`, travel as one."""
BY_POSITION = re.compile(r"%[^$(%{<]*[a-zA-Z@]|\{(?:[!:].*)?\}")
PLACEHOLDER = re.compile(rf"{TEMPLATE}|{BRACES}|(?<!\d)(?<!\d\s){PRINTF}(?![\w'’])")


def keeps_its_order(mark: Mark) -> bool:
    return mark.is_ordered or bool(BY_POSITION.fullmatch(mark.name))


class StandIns:
    """The names that one sentence's marks go by while a model translates it."""

    def __init__(self, sentence: str, passage: Passage, family: int) -> None:
        letter, first_number = _FAMILIES[family]
        taken = set(re.findall(r"[A-Z]?\d+", sentence)) | set(re.findall(r"\d+", sentence))
        names = (name for number in count(1) if (name := f"{letter}{number}") not in taken)
        numbers = (str(number) for number in count(first_number) if str(number) not in taken)
        self.runs: dict[str, str] = {}
        """Each stand-in's marks, in the sentence's order."""
        for run in _RUN.findall(sentence):
            mark = passage.marks[run[0]]
            is_count = len(run) == 1 and bool(mark.examples or COUNT.fullmatch(mark.name))
            examples = mark.examples or ((1,) if passage.is_singular and "1" not in self.runs else ())
            if not is_count:
                offers: Iterable[str] = names
            elif examples == (1,):
                # Any other number would make a plural, whereas a name leaves the words as they are.
                offers = chain(["1"] if family == 0 else [], names)
            else:
                offers = chain(map(str, examples[family:]), numbers)
            self.runs[next(offer for offer in offers if offer not in taken and offer not in self.runs)] = run
        self._sentence, self._passage, self._taken = sentence, passage, taken
        self._names = {run: name for name, run in self.runs.items()}
        by_position = {mark for mark in MARK.findall(sentence) if keeps_its_order(passage.marks[mark])}
        self._ordered = [run for run in self._names if by_position.intersection(run)]
        """Placeholders that a program fills in from left to right."""
        self._pattern = re.compile(rf"{letter}\d{{1,5}}|(?<![\d{letter}])(?<!\d[.,])\d{{1,5}}(?![.,]?\d)")

    def hide(self, text: str) -> str:
        def name(run: re.Match[str]) -> str:
            touches = [text[place : place + 1].isalnum() for place in (run.start() - 1, run.end())]
            is_apart = touches[1] and not self._is_ordinal(run[0])
            return " " * touches[0] + self._names[run[0]] + " " * is_apart

        return _RUN.sub(name, text) if self.runs else text

    def restore(self, output: str) -> tuple[str, int]:
        """Return the output with each mark at most once, and how many stand-ins or placeholders were removed."""
        unused, removed = dict(self.runs), 0

        def run_for(found: re.Match[str]) -> str:
            nonlocal removed
            if found[0] in unused:
                return unused.pop(found[0])
            # One that is not this sentence's comes from its context.
            is_surplus = found[0] in self.runs or (found[0][0].isalpha() and found[0] not in self._taken)
            is_surplus = is_surplus and not output[: found.start()][-1:].isalpha()
            removed += is_surplus
            return "" if is_surplus else found[0]

        text = self._pattern.sub(run_for, MARK.sub("", output))
        while invented := next((p for p in PLACEHOLDER.finditer(text) if p[0] not in self._sentence), None):
            text = text[: invented.start()] + " ".join(_RUN.findall(invented[0])) + text[invented.end() :]
            removed += 1
        for run in self._names:
            text = self._spaced_as_in_source(text, run)
        return " ".join(text.split()), removed

    def _spaced_as_in_source(self, text: str, run: str) -> str:
        """A letter must not join a URL or `$name`, and `%dpx` must stay whole."""
        before, found, after = text.partition(run)
        own_before, _, own_after = self._sentence.partition(run)
        suffix, prefix = re.match(r"\w*", own_after), re.search(r"\w{0,40}$", own_before)
        if not (found and suffix and prefix):
            return text
        if suffix[0] and after.lstrip().startswith(suffix[0]):
            after = after.lstrip()
        elif re.match(r"[A-Za-zÀ-ɏ\d]", after) and not self._is_ordinal(run):
            after = f" {after}"
        if prefix[0] and before.rstrip().endswith(prefix[0]):
            before = before.rstrip()
        elif re.match(r"[A-Za-zÀ-ɏ\d]", before[-1:]):
            before = f"{before} "
        return before + run + after

    def _is_ordinal(self, run: str) -> bool:
        """Whether a count has an ending, as in `#th`, for which the translation has one of its own."""
        if not (self._passage.marks[run[0]].examples and self._names[run].isdigit()):
            return False
        return self._sentence.partition(run)[2][:1].isalpha()

    def missing(self, text: str) -> list[str]:
        return [run for run in self._names if run not in text]

    def shown(self, run: str) -> str:
        """Return a run of marks as a message names it."""
        return MARK.sub(lambda mark: self._passage.marks[mark[0]].name or "a code", run)

    def in_order(self, text: str) -> str:
        """Put the placeholders that have no name or number in the order of the source."""
        present = [run for run in self._ordered if run in text]
        order = iter(present)
        return re.sub("|".join(map(re.escape, present)), lambda _: next(order), text) if present else text
