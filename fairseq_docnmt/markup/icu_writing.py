"""Writing the translation of an ICU message, so that none of its text becomes syntax."""

import re
from collections.abc import Mapping
from dataclasses import replace

from fairseq_docnmt.markup.icu_syntax import PLURALS, Choice, Message, Node, Part, all_text, tree_of
from fairseq_docnmt.text.passage import MARK, Mark, Role

TYPOGRAPHIC_APOSTROPHE = "’"
"""No dialect takes it for the start of a quotation."""
_QUOTABLE = tuple("{}#|<>'")
_TAG_START = re.compile("<(?=[/A-Za-z])")
"""FormatJS reads tags, and only it would understand quotes around this."""
_SIGNS = re.compile(r"'|[{}]+")
_SIGNS_IN_A_PLURAL = re.compile(r"'|[{}#]+")


class Writer:
    """`moved` has the marks that moved into each choice, and `originals` the marks that copies stand for."""

    def __init__(
        self, message: Message, marks: Mapping[str, Mark], moved: Mapping[str, set[str]], originals: Mapping[str, str]
    ) -> None:
        self._message, self._marks, self._moved = message, marks, moved
        self._originals = {ord(copy): original for copy, original in originals.items()}
        # Java reads the branches of a choice twice and ICU once, so no quoting suits both.
        is_java = any(token.argument.kind == "choice" for token in message.tokens.values())
        self._may_quote, self._is_java = message.has_quoting and not is_java, is_java

    def restore(self, translation: str) -> str:
        nodes = tree_of(translation.translate(self._originals), self._message.tokens)
        return self._written(self._with_codes_once(nodes), "")

    def _with_codes_once(self, nodes: list[Node]) -> list[Node]:
        """Take a file's own codes out of the branches again, since its tools expect each once."""
        result: list[Node] = []
        for node in nodes:
            if isinstance(node, str):
                result.append(node)
                continue
            branches = [replace(branch, content=self._with_codes_once(branch.content)) for branch in node.branches]
            result += self._cut_at_codes(replace(node, branches=branches))
        return _joined(result)

    def _cut_at_codes(self, choice: Choice) -> list[Node]:
        """Repeat the choice between the codes, if all its branches have them in one order."""
        codes = "".join(mark for mark in self._moved[choice.head] if self._is_code(mark))
        if not codes:
            return [choice]
        by_branch = [_cut(branch.content, re.compile(f"([{codes}])")) for branch in choice.branches]
        if any(pieces[1::2] != by_branch[0][1::2] for pieces in by_branch):
            return [choice]
        result: list[Node] = []
        for contents in zip(*by_branch, strict=True):
            if all(content == contents[0] for content in contents) and not self._has_pound(contents[0]):
                result += contents[0]
            else:
                branches = zip(choice.branches, contents, strict=True)
                result.append(replace(choice, branches=[replace(branch, content=own) for branch, own in branches]))
        # Where no branch differs, the argument must still be there for the program that supplies it.
        return result if any(isinstance(node, Choice) for node in result) else [choice]

    def _is_code(self, character: str) -> bool:
        mark = self._marks[character]
        return not mark.is_typed and mark.role is not Role.SPACE

    def _has_pound(self, nodes: list[Node]) -> bool:
        tokens = (self._message.tokens.get(mark) for text in all_text(nodes) for mark in MARK.findall(text))
        return any(token and token.part is Part.POUND for token in tokens)

    def _written(self, nodes: list[Node], kind: str) -> str:
        parts = []
        for place, node in enumerate(nodes):
            if isinstance(node, str):
                parts.append(self._escaped(node, kind, is_before_brace=bool(kind) or place + 1 < len(nodes)))
                continue
            parts.append(node.head)
            for branch in node.branches:
                parts += [branch.opening, self._written(branch.content, node.argument.kind), branch.closing]
            parts.append(node.end)
        return "".join(parts)

    def _escaped(self, text: str, kind: str, is_before_brace: bool) -> str:
        def written_at(place: int) -> str:
            if place == len(text):
                return "}" * is_before_brace
            character = text[place : place + 1]
            return self._marks[character].typed if MARK.match(character) else character

        def escape(sign: re.Match[str]) -> str:
            before, after = written_at(sign.start() - 1), written_at(sign.end())
            if sign[0] != "'":
                # Two quotations that touch would read as one, with an apostrophe inside.
                space = " " if _is_quotation(before) or _is_quotation(after) else ""
                return f"{space}'{sign[0]}'{space}" if self._may_quote else ""
            follows_quotes = before in ("{", "}", "#") or _is_quotation(before)
            would_quote = after.startswith(_QUOTABLE)
            if self._is_java or follows_quotes or (would_quote and not self._may_quote):
                return TYPOGRAPHIC_APOSTROPHE
            return "''" if would_quote or self._message.doubles_apostrophes else "'"

        text = _TAG_START.sub("< ", text)
        if kind == "choice":
            text = text.replace("|", "¦")
        signs = _SIGNS_IN_A_PLURAL if kind in PLURALS and self._may_quote else _SIGNS
        return signs.sub(escape, text)


def _is_quotation(written: str) -> bool:
    return len(written) > 1 and written[0] == written[-1] == "'"


def _cut(nodes: list[Node], code: re.Pattern[str]) -> list[list[Node]]:
    """Return the nodes before the first code, that code, the nodes before the next, and so on."""
    pieces: list[list[Node]] = [[]]
    for node in nodes:
        first, *rest = code.split(node) if isinstance(node, str) else [node]
        pieces[-1] += [first] if first else []
        pieces += [[text] if text else [] for text in rest]
    return pieces


def _joined(nodes: list[Node]) -> list[Node]:
    """Join neighbouring texts, since an apostrophe's spelling depends on what follows it."""
    joined: list[Node] = []
    for node in nodes:
        if isinstance(node, str) and joined and isinstance(joined[-1], str):
            joined[-1] += node
        elif node:
            joined.append(node)
    return joined
