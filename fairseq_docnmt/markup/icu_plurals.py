"""Giving an ICU plural the branches that the target language needs, each with the numbers that it is for."""

import re
from dataclasses import replace

from fairseq_docnmt.markup.icu_syntax import (
    CATEGORIES,
    PLURALS,
    Branch,
    Choice,
    Message,
    Node,
    Part,
    Token,
    all_text,
    count_readings,
)
from fairseq_docnmt.text.counts import NUMBERS, examples_among, plural_rule, word_for_one
from fairseq_docnmt.text.passage import MARK, MARKS, Mark, PassageBuilder, Role

_MOST_COPIED_READINGS = 25
"""A branch with more readings is not copied for a further category, since nested copies multiply."""
_BEFORE_A_WORD = re.compile(rf"[{MARKS}](?= [^\W\d_])")
_NUMBER_ARGUMENT = re.compile(r"\{+\s*([\w.$-]+)\s*(?:,\s*number\b.*)?\}+")
_EXACT = re.compile(r"=(\d+)|([01])\s*#")


class Plurals:
    """Adapts one message's plurals to a pair of languages. New marks go to `builder`, and their meaning to `message`."""

    def __init__(self, message: Message, builder: PassageBuilder, languages: tuple[str, str]) -> None:
        self._message, self._builder, self._languages = message, builder, languages
        self._marks = message.passage.marks
        self._guessed_counts: dict[str, str] = {}
        """For a plural that has no `#`, by its head, the name of the code that seems to show its number."""
        named = (_NUMBER_ARGUMENT.fullmatch(mark.name) for mark in self._marks.values())
        self._shown_arguments = {found[1] for found in named if found}
        self._shown_arguments |= {token.argument.name for token in message.tokens.values() if token.part is Part.POUND}

    def adapted(self, nodes: list[Node]) -> list[Node]:
        return [node if isinstance(node, str) else self._adapted_choice(node) for node in nodes]

    def is_count(self, mark: str, choice: Choice) -> bool:
        """Whether a mark shows the number by which a branch is chosen."""
        if token := self._message.tokens.get(mark):
            return token.part is Part.POUND and token.argument == choice.argument
        name = self._marks[mark].name
        argument = _NUMBER_ARGUMENT.fullmatch(name)
        return name == self._guessed_counts.get(choice.head) or bool(argument and argument[1] == choice.argument.name)

    def _adapted_choice(self, choice: Choice) -> Choice:
        branches = [replace(branch, content=self.adapted(branch.content)) for branch in choice.branches]
        choice = replace(choice, branches=branches)
        other = next((branch for branch in branches if branch.selector == "other"), None)
        if choice.argument.kind in PLURALS and other:
            self._guess_count(choice, other)
            branches = self._for_the_target(choice, other)
        if choice.argument.kind != "select":
            branches = [_with_exact_example(branch, choice) for branch in branches]
        return replace(choice, branches=branches)

    def _guess_count(self, choice: Choice, other: Branch) -> None:
        """Angular and some tools put a code in place of the number. It is the only one that stands before a word."""
        if self._count_in(other, choice):
            return
        own_text = (node for node in other.content if isinstance(node, str))
        marks = [self._marks[mark] for text in own_text for mark in _BEFORE_A_WORD.findall(text)]
        is_angular = not self._message.has_quoting
        codes = [mark for mark in marks if mark.role is Role.WORD and (is_angular or not mark.is_typed)]
        if len(codes) == 1 and codes[0].name:
            self._guessed_counts[choice.head] = codes[0].name

    def _count_in(self, branch: Branch, choice: Choice) -> tuple[str, str] | None:
        """Return a branch's count, and the text that follows it."""
        for text in all_text(branch.content):
            for mark in MARK.finditer(text):
                if self.is_count(mark[0], choice):
                    return mark[0], text[mark.end() :]
        return None

    def _for_the_target(self, choice: Choice, other: Branch) -> list[Branch]:
        is_ordinal = choice.argument.kind == "selectordinal"
        source_rule, target_rule = (plural_rule(language, is_ordinal) for language in self._languages)
        given = {branch.selector: branch for branch in choice.branches}
        numbers = [number for number in NUMBERS if f"={number + choice.argument.offset}" not in given]
        is_shown = bool(self._count_in(other, choice)) or choice.argument.name in self._shown_arguments
        may_copy = count_readings(other.content) <= _MOST_COPIED_READINGS

        def source_branch(number: int) -> Branch:
            return given.get(source_rule(number), other)

        branches, added = dict(given), list[Branch]()
        for category in CATEGORIES:
            own = [number for number in numbers if target_rule(number) == category]
            if category in given:
                branch = given[category]
                suited = [number for number in [*own, *numbers] if source_branch(number) is branch]
                is_singular = category == "one" and 1 in suited
                branches[category] = replace(branch, examples=(1,) if is_singular else examples_among(suited))
                plurals = [number for number in own if source_branch(number) is other]
                if is_singular and plurals and may_copy and not is_ordinal:
                    *exact, branches[category] = self._singular_for(plurals, branches[category], other, choice)
                    added += exact
            # The author who left out the source language's own singular did not want one.
            elif own and is_shown and may_copy and not (category == source_rule(1) == "one" and max(own) <= 1):
                suited = [number for number in own if source_branch(number) is source_branch(own[0])]
                added.append(self._copy(source_branch(own[0]), category, suited, choice))
        return _in_order(list(branches.values()), added)

    def _singular_for(self, plurals: list[int], singular: Branch, other: Branch, choice: Choice) -> list[Branch]:
        """Mend a singular such as `one file` that the target also uses for 0 or 21. The last branch is the new `one`."""
        count = self._count_in(other, choice)
        if self._count_in(singular, choice) or (not count and choice.argument.name in self._shown_arguments):
            return [singular]
        for place, text in enumerate(singular.content):
            if count and isinstance(text, str) and (span := word_for_one(text, count[1])):
                content = list(singular.content)
                content[place] = text[: span[0]] + count[0] + text[span[1] :]
                return [replace(singular, content=content)]
        offset = choice.argument.offset
        if plurals != [0]:
            return [self._copy(singular, f"={1 + offset}", [1], choice), self._copy(other, "one", plurals, choice)]
        return [self._copy(other, f"={offset}", [0], choice), singular] if count else [singular]

    def _copy(self, branch: Branch, selector: str, numbers: list[int], choice: Choice) -> Branch:
        written = self._marks[branch.opening].typed.replace(branch.selector, selector)
        opening = self._builder.add_mark(Mark(Role.BREAK, (written,)))
        self._message.tokens[opening] = Token(Part.OPENING, choice.argument, selector)
        return replace(branch, selector=selector, opening=opening, examples=examples_among(numbers))


def _with_exact_example(branch: Branch, choice: Choice) -> Branch:
    if exact := _EXACT.fullmatch(branch.selector):
        return replace(branch, examples=(max(0, int(exact[1] or exact[2]) - choice.argument.offset),))
    return branch


def _in_order(branches: list[Branch], added: list[Branch]) -> list[Branch]:
    """Exact numbers come first, as is usual, and new categories just before `other`."""
    exact = [branch for branch in added if branch.selector.startswith("=")]
    categories = [branch for branch in added if not branch.selector.startswith("=")]
    place = [branch.selector for branch in branches].index("other")
    return [*exact, *branches[:place], *categories, *branches[place:]]
