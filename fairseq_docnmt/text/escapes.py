"""Telling from a dictionary whether its text had Moses' escapes, such as `&apos;`."""

from collections.abc import Iterable


def shows_escapes(tokens: Iterable[str]) -> bool | None:
    """None if its text had no quotation mark or apostrophe in either form."""
    tokens = list(tokens)
    if any(token.endswith(("&apos;", "&quot;")) for token in tokens):
        return True
    if not any("'" in token or '"' in token for token in tokens):
        # Subwords may split an escape, but then its ampersand and its semicolon are still there.
        return True if all(any(mark in token for token in tokens) for mark in "&;") else None
    return False
