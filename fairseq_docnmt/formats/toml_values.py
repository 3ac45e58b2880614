"""The strings of TOML, with their places."""

import json
import re
from collections.abc import Iterator
from functools import partial

import tomlkit
from tomlkit.exceptions import TOMLKitError

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.strings.values import Value

_STRING = r'''"""(?:[^"\\]|\\.|"(?!""))*"{3,5}|\'\'\'.*?\'{3,5}|"(?:[^"\\\n]|\\.)*"|\'[^\'\n]*\''''
_TOKEN = re.compile(
    rf"#[^\n]*|^[ \t]*\[\[?(?P<table>[\w. -]+)\]|(?<![\w.-])(?P<key>[\w.-]+)[ \t]*=[ \t]*(?P<value>{_STRING})|{_STRING}",
    re.DOTALL | re.MULTILINE,
)


def toml_values(file: EditedText, start: int, end: int) -> Iterator[Value]:
    """Yield each string in a range of the file that is the value of a bare key."""
    try:
        tomlkit.parse(file.text[start:end])
    except TOMLKitError as error:
        raise file.error(start, f"not valid TOML: {error}. Mend it.") from None
    table: list[str] = []
    for token in _TOKEN.finditer(file.text, start, end):
        if token["table"]:
            table = token["table"].split(".")
        elif token["key"]:
            text = str(tomlkit.value(token["value"]))
            spell = partial(_quoted, token["value"][0])
            yield Value((*table, *token["key"].split(".")), text, *token.span("value"), spell)


def _quoted(quote: str, text: str) -> str:
    """Keep single quotes, which have no escapes, if the text allows. JSON's escapes are TOML's too."""
    if quote == "'" and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
