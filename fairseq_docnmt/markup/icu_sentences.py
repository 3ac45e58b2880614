"""An ICU message as whole sentences: the words around a plural or a selection move into each of its branches."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.markup.icu_plurals import Plurals
from fairseq_docnmt.markup.icu_syntax import Branch, Choice, Message, Node, Part, tree_of
from fairseq_docnmt.markup.icu_writing import Writer
from fairseq_docnmt.markup.segmentation import segment
from fairseq_docnmt.text.counts import plural_rule
from fairseq_docnmt.text.passage import MARK, Mark, Passage, PassageBuilder, Rewriting, Role
from fairseq_docnmt.text.words import Span, has_words, sentence_spans

MAX_READINGS = 100
"""The most sentences that one sentence of a message may become."""
_IN_PIECES = Finding(
    "in-pieces", f"a sentence's branches combine in more than {MAX_READINGS} ways, so it is translated in pieces"
)
_ENDED = re.compile(r"[.!?…。！？]\W{0,4}$")

_Path = tuple[tuple[Choice, Branch], ...]
"""The branches that enclose a text, from the outermost."""


def in_whole_sentences(message: Message, original: Passage, languages: tuple[str, str]) -> Passage:
    """Rewrite a message whose spans are all marks. A mark may then stand in several sentences."""
    mover = _Mover(message, languages)
    nodes = mover.plurals.adapted(tree_of(message.passage.text, message.tokens))
    text = mover.rewritten(nodes, ())
    marks = mover.builder.build().marks
    writer = Writer(message, marks, mover.moved, mover.originals)
    rewriting = Rewriting(original, writer.restore)
    passage = replace(message.passage, text=text, marks=marks, spelling={}, syntax="icu", rewriting=rewriting)
    return passage.with_findings(_IN_PIECES) if mover.has_cut else passage


class _Mover:
    def __init__(self, message: Message, languages: tuple[str, str]) -> None:
        self._message, self._passage, self._language = message, message.passage, languages[0]
        self.builder = PassageBuilder(self._passage.line, self._passage.marks)
        self.plurals = Plurals(message, self.builder, languages)
        self.moved: dict[str, set[str]] = {}
        """By its head, the marks that have moved into each choice."""
        self.originals: dict[str, str] = {}
        """For each count that was copied to carry examples, the mark that it was copied from."""
        self.has_cut = False
        self._counts: dict[tuple[str, Mark], str] = {}

    def rewritten(self, nodes: list[Node], path: _Path) -> str:
        pieces = [piece for sentence in self._sentences(nodes) for piece in self._within_the_limit(sentence)]
        return "".join(self._moved_inside(piece, path) for piece in pieces)

    def _moved_inside(self, nodes: list[Node], path: _Path) -> str:
        for place, choice in enumerate(nodes):
            if isinstance(choice, Choice):
                before, after = nodes[:place], nodes[place + 1 :]
                if settled := self._settled_branch(choice, path):
                    return self.rewritten([*before, *settled.content, *after], path)
                around = "".join(node for node in (*before, *after) if isinstance(node, str))
                self.moved.setdefault(choice.head, set()).update(MARK.findall(around))
                written = [choice.head]
                for branch in choice.branches:
                    sentence = self.rewritten([*before, *branch.content, *after], (*path, (choice, branch)))
                    written += [branch.opening, sentence, branch.closing]
                return "".join([*written, choice.end])
        return MARK.sub(lambda mark: self._counted(mark[0], path), "".join(map(str, nodes)))

    def _settled_branch(self, choice: Choice, path: _Path) -> Branch | None:
        """Return the only branch that can be chosen, where an enclosing choice has made the same distinctions."""
        own = {branch.selector: branch for branch in choice.branches}
        for outer, branch in path:
            if outer.argument == choice.argument and own.keys() <= {each.selector for each in outer.branches}:
                rule = plural_rule(self._language, choice.argument.kind == "selectordinal")
                category = rule(branch.examples[0]) if branch.examples else "other"
                return own.get(branch.selector) or own.get(category) or own.get("other")
        return None

    def _counted(self, character: str, path: _Path) -> str:
        """Give a count the examples of its branch. A `#` that has moved into another argument must name its own."""
        mark, token = self._passage.marks[character], self._message.tokens.get(character)
        for choice, branch in reversed(path):
            if choice.argument.kind != "select" and self.plurals.is_count(character, choice):
                offset = 0 if token else choice.argument.offset
                mark = mark._replace(examples=tuple(number + offset for number in branch.examples))
                break
        is_displaced = token and token.part is Part.POUND and token.container != path[-1][0].argument
        if token and is_displaced:
            name, _, offset = token.argument
            written = f"{{{name}, plural, offset:{offset} other {{#}}}}" if offset else f"{{{name}, number}}"
            mark = mark._replace(markup=(written,), name=written)
        if mark is self._passage.marks[character]:
            return character
        key = character, mark._replace(markup=())
        if key not in self._counts:
            self._counts[key] = self.builder.add_mark(mark)
        if not is_displaced:
            self.originals[self._counts[key]] = character
        return self._counts[key]

    def _sentences(self, nodes: list[Node]) -> Iterator[list[Node]]:
        """Yield the sentences, and what lies between them. A choice whose branches all end in a stop ends one."""
        begun: list[Node] = []
        for node in nodes:
            begun.append(node)
            if isinstance(node, Choice) and _ends_a_sentence(node) and not self._has_open_tag(begun):
                yield from self._split(begun)
                begun = []
        yield from self._split(begun)

    def _has_open_tag(self, nodes: list[Node]) -> bool:
        marks = {mark for node in nodes if isinstance(node, str) for mark in MARK.findall(node)}
        partners = {self._passage.marks[mark].partner for mark in marks}
        return bool(partners - marks - {""})

    def _split(self, nodes: list[Node]) -> Iterator[list[Node]]:
        choices = {node.head: node for node in nodes if isinstance(node, Choice)}
        if not choices:
            yield nodes
            return
        text = "".join(node if isinstance(node, str) else node.head for node in nodes)
        marks = ChainMap(dict.fromkeys(choices, Mark(Role.WORD, ())), self._passage.marks)  # type: ignore[arg-type]
        flat = replace(self._passage, text=text, marks=marks)
        done = 0
        for start, end in _with_whole_pairs(flat, segment(flat, partial(sentence_spans, language=self._language))):
            yield [text[done:start]]
            pieces = re.split(f"({MARK.pattern})", text[start:end])
            yield [choices.get(piece, piece) for piece in pieces if piece]
            done = end
        yield [text[done:]]

    def _within_the_limit(self, sentence: list[Node]) -> list[list[Node]]:
        """Cut a sentence after a choice where the next would multiply its readings too far."""
        pieces: list[list[Node]] = [[]]
        readings, after_last_choice = 1, 0
        for node in sentence:
            if isinstance(node, Choice) and node.readings > MAX_READINGS:
                pieces += [[node], []]
                readings, after_last_choice = 1, 0
                continue
            if isinstance(node, Choice) and readings * node.readings > MAX_READINGS:
                last = pieces.pop()
                pieces += [last[:after_last_choice], last[after_last_choice:]]
                readings = 1
            pieces[-1].append(node)
            if isinstance(node, Choice):
                readings, after_last_choice = readings * node.readings, len(pieces[-1])
        worded = [piece for piece in pieces if any(isinstance(node, Choice) or has_words(node) for node in piece)]
        self.has_cut |= len(worded) > 1
        return pieces


def _ends_a_sentence(node: Node) -> bool:
    if isinstance(node, str):
        return bool(_ENDED.search(node[-8:]))
    endings = [branch.content[-1] for branch in node.branches if branch.content]
    return bool(endings) and all(map(_ends_a_sentence, endings))


def _with_whole_pairs(passage: Passage, sentences: Iterator[Span]) -> Iterator[Span]:
    """Widen and join sentences until no pair of tags has one half inside a range and the other outside."""
    places = {mark[0]: mark.start() for mark in MARK.finditer(passage.text)}
    partners = ((place, places.get(passage.marks[mark].partner, -1)) for mark, place in places.items())
    pairs = [(opening, closing + 1) for opening, closing in partners if opening < closing]
    first = last = 0
    for start, end in sorted([*sentences, *pairs]):
        if start >= last:
            yield first, last
            first = start
        last = max(last, end)
    yield first, last
