"""Translating chosen keys of the YAML or JSON inside another file, such as a page's front matter."""

from collections.abc import Collection

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.strings.json_values import json_values
from fairseq_docnmt.formats.strings.prose import is_prose
from fairseq_docnmt.formats.strings.values import add_value
from fairseq_docnmt.formats.strings.yaml_values import yaml_values


def add_chosen_keys(file: EditedText, start: int, end: int, keys: Collection[str], *, is_json: bool = False) -> None:
    """Add a passage for each string of these keys, in a range of the file that holds YAML or JSON.

    A key is one at the top, or a path with dots, such as `menu.main.name`; places in lists are left out of a path.
    If the range does not parse, this raises a `UserError` and adds nothing.
    """
    read = json_values if is_json else yaml_values
    for value in list(read(file, start, end)):
        path = ".".join(key for key in value.keys if isinstance(key, str))
        if path in keys and value.spell and not value.is_key and is_prose(value.text):
            add_value(file, value)
