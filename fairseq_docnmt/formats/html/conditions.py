"""A sentence in which a template's `if` chooses some words. It is translated whole, once for each branch."""

import os.path
import re
from collections.abc import Callable, Sequence

from fairseq_docnmt.formats.html.templates import Code, Kind
from fairseq_docnmt.text.passage import MARK, Expand, Passage

MOST_CODES = 12
_TRIMS_SPACE = re.compile(r"^(?:\{[{%]|<%)[-~]|[-~](?:[%}]\}|%>)$")
_TOKEN = re.compile(rf"{MARK.pattern}|[\w'’]+|\s+|.")


def parts_of_condition(codes: Sequence[Code], text: str) -> list[Code]:
    """Return the `if` with which the codes start, any `else`, and its end, if words may move among them.

    They may not where the condition has lines of its own, holds other statements, or eats the spaces beside it.
    """
    if not codes or codes[0].kind is not Kind.IF:
        return []
    parts = [codes[0]]
    for code in codes[1:MOST_CODES]:
        if code.kind in (Kind.ELSE, Kind.END):
            parts.append(code)
        if code.kind not in (Kind.ELSE, Kind.OUTPUT):
            break
    if parts[-1].kind is not Kind.END or "\n" in text[parts[0].start : parts[-1].end]:
        return []
    return [] if any(_TRIMS_SPACE.search(text[part.start : part.end]) for part in parts) else parts


def has_default(parts: Sequence[Code], text: str) -> bool:
    """Whether the last branch is a plain `else`, so that one branch or another is always shown."""
    last = parts[-2]
    return last.kind is Kind.ELSE and not re.search(r"if\b", text[last.start : last.end])


def singular_branch(parts: Sequence[Code], text: str) -> int | None:
    """Return the number of the branch that is shown for a count of one, if the condition tests for that."""
    test = re.search(r"(==|!=|>)\s*1\b", text[parts[0].start : parts[0].end])
    if test is None:
        return None
    return 0 if test[1] == "==" else len(parts) - 2


def branches_of(parts: Sequence[Code]) -> list[tuple[int, int]]:
    return [(before.end, after.start) for before, after in zip(parts, parts[1:], strict=False)]


def write_variants(
    tags: Sequence[str], write: Callable[[Passage, str, Expand], str], variants: Sequence[Passage], expand: Expand
) -> str | None:
    """Put the words that the translations share outside the condition, and the others in its branches."""
    if all(variant.translation == variant.text for variant in variants):
        return None
    tokens = [_TOKEN.findall(variant.translation) for variant in variants]
    meanings = [_meanings(variant, own, expand) for variant, own in zip(variants, tokens, strict=True)]
    before = len(os.path.commonprefix(meanings))
    after = len(os.path.commonprefix([own[before:][::-1] for own in meanings]))
    written = [write(variants[0], "".join(tokens[0][:before]), expand)]
    for tag, variant, own in zip(tags[:-1], variants, tokens, strict=True):
        written += [tag, write(variant, "".join(own[before : len(own) - after]), expand)]
    written += [tags[-1], write(variants[0], "".join(tokens[0][len(tokens[0]) - after :]), expand)]
    return "".join(written)


def _meanings(variant: Passage, tokens: list[str], expand: Expand) -> list[str]:
    """Return the tokens with each mark as the file has it, since each variant numbers its own marks."""
    return [variant.write(token, str, expand) for token in tokens]
