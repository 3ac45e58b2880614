"""The scalars of YAML, with their places. Nothing is constructed, and no alias is followed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import yaml

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.strings.values import Value
from fairseq_docnmt.formats.strings.yaml_writing import Block, inline_scalar, is_plain_string

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING_TAGS = ("!", "tag:yaml.org,2002:str")
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*\s+(?:#.*\s+)*)*")
_CURES = {
    r"\A```": "Remove the code fence around it.",
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^ *(\{[{%]|<%)": "If it is a template, translate the strings that it is filled with.",
    r"^ *[\w-]+:\xa0": "A key is followed by a no-break space; type a plain one.",
}
"""The common causes of an error, for which the parser's own words are no help."""


@dataclass
class _Collection:
    is_mapping: bool
    is_flow: bool
    is_opaque: bool
    """Whether it is a key, or has a program's own tag, or lies in such a collection."""
    key: str | int = -1
    nodes: int = 0


def yaml_values(file: EditedText, start: int, end: int) -> Iterator[Value]:
    """Yield the scalars of every document that lies in a range of the file."""
    path: list[_Collection] = []
    for event in _events(file, start, end):
        if isinstance(event, yaml.CollectionEndEvent):
            path.pop()
        if not isinstance(event, yaml.NodeEvent):
            continue
        is_key = bool(path) and _advance(path[-1], event)
        is_opaque = bool(path) and path[-1].is_opaque
        if isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            has_own_tag = bool(event.tag) and not re.match(r"!$|tag:yaml.org,2002:(o?map|seq)$", event.tag)
            path.append(_Collection(is_mapping, bool(event.flow_style), is_opaque or is_key or has_own_tag))
            file.limit_nesting(len(path), start + event.start_mark.index)
        elif isinstance(event, yaml.ScalarEvent) and not is_opaque and (not is_key or len(path) == 1):
            yield _value(file, start, event, path)._replace(is_key=is_key)


def _events(file: EditedText, start: int, end: int) -> Iterator[yaml.Event]:
    text = file.text[start:end]
    try:
        yield from yaml.parse(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        cure = next((cure for sign, cure in _CURES.items() if re.search(sign, text, re.MULTILINE)), "Mend it.")
        raise file.error(start + error.problem_mark.index, f"not valid YAML: {error.problem}. {cure}") from None
    except yaml.reader.ReaderError as error:
        place = start + max(0, text.find(chr(error.character)))
        raise file.error(place, f"YAML forbids the character U+{error.character:04X}. Remove it.") from None


def _advance(parent: _Collection, event: yaml.NodeEvent) -> bool:
    """Note a collection's next node, and return whether it is a key."""
    is_key = parent.is_mapping and parent.nodes % 2 == 0
    if is_key:
        parent.key = getattr(event, "value", "")
    elif not parent.is_mapping:
        parent.key = parent.nodes
    parent.nodes += 1
    return is_key


def _value(file: EditedText, offset: int, event: yaml.ScalarEvent, path: list[_Collection]) -> Value:
    keys = tuple(collection.key for collection in path)
    start, end = offset + event.start_mark.index, offset + event.end_mark.index
    is_string = event.tag in _STRING_TAGS if event.tag else bool(event.style) or is_plain_string(event.value)
    if not (is_string and event.value.strip()):
        return Value(keys, event.value, start, end, partial(inline_scalar, "", False) if is_string else None)
    if properties := _ANCHOR_AND_TAG.match(file.text, start, end):
        start = properties.end()
    if event.style in ("|", ">"):
        written = file.text[start:end].rstrip()
        return Value(keys, event.value, start, start + len(written), Block(written, event.value, file.newline).spell)
    is_in_flow = bool(path) and path[-1].is_flow
    return Value(keys, event.value, start, end, partial(inline_scalar, event.style or "", is_in_flow))
