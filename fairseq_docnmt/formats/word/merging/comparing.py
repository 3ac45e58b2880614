"""Whether two versions hold the same thing, although each save renumbers ids and cuts runs in other places."""

import hashlib
import re
from collections.abc import Hashable, Iterator
from itertools import groupby

from fairseq_docnmt.formats.word.merging.version import NOTES, Version, Xml, children_of, name_of, relationship_keys
from fairseq_docnmt.formats.word.ranges import NOISE_BOOKMARK
from fairseq_docnmt.formats.word.styles import OFF

STYLE_REFERENCES = ("pStyle", "rStyle", "tblStyle", "basedOn", "next", "link", "numStyleLink", "styleLink")
_PASSING_ELEMENTS = {
    *("proofErr", "lastRenderedPageBreak", "lang", "noProof", "bookmarkEnd", "rsid", "nsid", "tmpl", "id"),
    *("abstractNumId", "uiPriority", "semiHidden", "unhideWhenUsed", "qFormat"),
}
_PASSING_ATTRIBUTE = re.compile(
    r"rsid.*|(para|text|anchor|edit|durable|abstractNum|num|style)Id|id|space|tplc|Ignorable|gfxdata"
)
_EMPHASIS = ("b", "i", "u", "strike", "highlight", "color", "vertAlign")
_MARKERS = {
    **{name: name for name in ("tab", "br", "ins", "del", "moveFrom", "moveTo", "commentReference", "oMath", *NOTES)},
    "cr": "br",
    "ptab": "tab",
}
_SPACE = (None, " ")
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]*)')
_EMUS_IN_A_MILLIMETRE = 36_000


def exact(version: Version, element: Xml | None, *, is_deep: bool = True) -> Hashable:
    """Return all that an element says, for versions that one program wrote.

    Unless `is_deep`, the content of its notes and text boxes is left out.
    """
    if element is None:
        return ()
    name = name_of(element)
    if name in NOTES or name == "txbxContent":
        holder = version.note(element) if name in NOTES else element
        is_in_a_note = element.getroottree().getroot() is not version.root
        return name, is_deep and not (name in NOTES and is_in_a_note) and exact_content(version, holder)
    if name in STYLE_REFERENCES:
        return name, version.style_name(version.value(element))
    if name == "numId":
        is_in_body = name_of(element.getroottree().getroot()) != "numbering"
        return name, is_in_body and tuple(
            exact(version, each) for each in version.list_definition(version.value(element))
        )
    if name == "commentReference":
        return name, version.comment_text(version.value(element, "id"))
    text = (element.text or "") if len(element) == 0 else ""
    return name, _attributes(version, element), text, exact_content(version, element, is_deep=is_deep)


def exact_content(version: Version, element: Xml | None, *, is_deep: bool = True, without: str = "") -> Hashable:
    """Return what `exact` does for an element's children, but for those named `without`."""
    items: list[tuple[Hashable, Hashable]] = []
    for child in () if element is None else _lasting_children(version, element):
        if name_of(child) == "r":
            look = exact_content(version, child.find("{*}rPr"))
            for part in _lasting_children(version, child):
                if name_of(part) != "rPr":
                    items.append(
                        (look, part.text or "" if name_of(part) == "t" else exact(version, part, is_deep=is_deep))
                    )
        elif name_of(child) != without:
            items.append((None, exact(version, child, is_deep=is_deep)))
    return _with_texts_joined(items)


def _lasting_children(version: Version, element: Xml) -> Iterator[Xml]:
    for child in children_of(element):
        name = name_of(child)
        is_noise = name == "bookmarkStart" and NOISE_BOOKMARK.match(version.value(child, "name"))
        is_empty = name in ("rPr", "pPr") and not any(True for _ in _lasting_children(version, child))
        if not (name in _PASSING_ELEMENTS or is_noise or is_empty):
            yield child


def _attributes(version: Version, element: Xml) -> Hashable:
    found, related = [], relationship_keys(element)
    for key, value in element.attrib.items():
        if key in related:
            found.append((key, "" if name_of(element).endswith("erReference") else _target(version, element, value)))
        elif not _PASSING_ATTRIBUTE.fullmatch(key.rpartition("}")[2]):
            found.append((key, value))
    return tuple(sorted(found))


def _target(version: Version, element: Xml, identifier: str) -> str:
    """Return the address that a relationship names, or a digest of its part."""
    related = version.relationships(version.part_of(element)).get(identifier)
    if related is None or related.is_external:
        return related.target if related else ""
    return hashlib.sha256(version.archive.parts.get(related.target, b"")).hexdigest()


def visible(version: Version, element: Xml) -> Hashable:
    """Return what a reviewer can change in an element, and no program changes by saving it.

    That is its text, emphasis, links, pictures' sizes and descriptions, tracked changes and comments.
    """
    items: list[tuple[Hashable, Hashable]] = []
    for item in _visible_items(version, element):
        if item is not _SPACE or (items and items[-1] is not _SPACE):
            items.append(item)
    return _with_texts_joined(items[:-1] if items and items[-1] is _SPACE else items)


def _visible_items(version: Version, element: Xml) -> Iterator[tuple[Hashable, Hashable]]:
    for child in children_of(element):
        name = name_of(child)
        if name == "t" and child.text and not _is_computed(version, element):
            emphasis = _emphasis(version, element)
            # A space shows no emphasis, and programs differ in which run they give it to.
            yield from (_SPACE if piece == " " else (emphasis, piece) for piece in re.findall(" |[^ ]+", child.text))
        elif address := _address(version, child):
            yield None, ("link", address)
        elif name == "extent":
            yield None, tuple(round(float(child.get(side, 0)) / _EMUS_IN_A_MILLIMETRE) for side in ("cx", "cy"))
        elif name == "docPr" and child.get("descr"):
            yield None, (name, child.get("descr"))
        elif name in _MARKERS:
            yield None, (_MARKERS[name],)
        if name not in ("pPr", "rPr", "sdtPr", "Fallback"):
            yield from _visible_items(version, child)


def _address(version: Version, element: Xml) -> str:
    """Return the page to which a link leads. Programs turn a link that is a field into an element, and back."""
    address = ""
    if name_of(element) == "hyperlink":
        address = "".join(_target(version, element, element.get(key)) for key in relationship_keys(element))
    elif name_of(element) == "instrText" and (field := _LINK_FIELD.match(element.text or "")):
        address = field[1]
    return address.partition("#")[0].rstrip("/")


def _is_computed(version: Version, run: Xml) -> bool:
    """Whether a run is the number that a field shows, which a program may bring up to date."""
    before = run.getprevious()
    follows_separator = before is not None and version.value(before.find("{*}fldChar"), "fldCharType") == "separate"
    return (follows_separator or name_of(run.getparent()) == "fldSimple") and (run.findtext("{*}t") or "").isdigit()


def _emphasis(version: Version, run: Xml) -> Hashable:
    # LibreOffice writes a table style's size on each run of its cells.
    is_in_table = next(run.iterancestors("{*}tc"), None) is not None
    compared, found = _EMPHASIS if is_in_table else (*_EMPHASIS, "sz"), []
    for each in run.iterfind("{*}rPr/*"):
        value = version.value(each).lower()
        if name_of(each) in compared and value not in (*OFF, "000000"):
            found.append((name_of(each), "" if value in ("1", "true", "on") else value))
    return frozenset(found)


def _with_texts_joined(items: list[tuple[Hashable, Hashable]]) -> Hashable:
    joined: list[Hashable] = []
    for (look, is_text), group in groupby(items, lambda item: (item[0], isinstance(item[1], str))):
        contents = [content for _, content in group]
        joined.append((look, "".join(map(str, contents)) if is_text else tuple(contents)))
    return tuple(joined)


def visible_layout(version: Version, paragraph: Xml) -> Hashable:
    """Return what `visible` does, for a paragraph's own properties."""
    style = version.style_name(version.value(paragraph.find("{*}pPr/{*}pStyle")))
    alignment = version.value(paragraph.find("{*}pPr/{*}jc")).replace("start", "left").replace("end", "right")
    is_listed = version.value(paragraph.find("{*}pPr/{*}numPr/{*}numId")) not in ("", "0")
    return style or "normal", alignment or "left", is_listed
