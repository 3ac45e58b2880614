"""What HTML's elements are to a sentence, and which open elements a tag ends."""

import re
from collections.abc import Mapping, Sequence


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


VOID = _names("area base br col embed hr img input link meta param source track wbr")
FORMATTING = _names(
    "abbr acronym b bdi bdo big cite data del dfn em font i ins mark nobr q ruby rb s small span strike strong sub sup "
    "time tspan u"
)
CODE = _names("code kbd samp tt var math")
NEVER_TEXT = _names("script style")
KEPT = CODE | NEVER_TEXT | _names("pre textarea svg xmp listing plaintext rt rp")
"""The content of these stays, unless it says `translate="yes"`."""
TEXT_IN_SVG = _names("text title desc foreignobject")
EMBEDDED = NEVER_TEXT | _names(
    "audio canvas datalist iframe map meter noscript object picture progress rp rt select svg template textarea video"
)
"""Each of these takes one place in a sentence, and any text inside it is no part of that sentence."""
SHOWN_IN_LINE = _names("meter progress select svg textarea")

_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
_ENDS_A_PARAGRAPH = _HEADINGS | _names(
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption figure footer form "
    "header hgroup hr li listing main menu nav ol p plaintext pre search section summary table ul xmp"
)
_TABLE_PARTS = _names("caption col colgroup tbody td tfoot th thead tr")
BLOCKS = (
    _ENDS_A_PARAGRAPH
    | _TABLE_PARTS
    | TEXT_IN_SVG
    | _names("base body frame frameset h head html legend link meta noframes optgroup option x")
)
"""`h` and `x` are what is left of a name that a template completes. As in a browser, all other elements are inline."""

_SCOPE = _names("applet caption foreignobject html marquee object table td template th")
_LIST_SCOPE = (BLOCKS | _SCOPE | {"button", "select"}) - {"address", "div", "p"}
_TABLE_SCOPE = _names("html table template")
_ENDS: dict[str, tuple[frozenset[str], frozenset[str]]] = {
    "li": (_names("li"), _LIST_SCOPE),
    **dict.fromkeys(("dd", "dt"), (_names("dd dt"), _LIST_SCOPE)),
    **dict.fromkeys(("td", "th"), (_names("caption colgroup td th"), _TABLE_SCOPE)),
    "tr": (_names("caption colgroup td th tr"), _TABLE_SCOPE),
    **dict.fromkeys(("tbody", "tfoot", "thead"), (_TABLE_PARTS, _TABLE_SCOPE)),
    "option": (_names("option"), _names("datalist optgroup select")),
    "optgroup": (_names("optgroup option"), _names("select")),
    **dict.fromkeys(("rb", "rp", "rt"), (_names("rb rp rt"), _names("ruby"))),
    "a": (_names("a"), BLOCKS | EMBEDDED),
    "button": (_names("button"), _SCOPE),
    "body": (_names("head"), _names("html")),
}
"""For a start tag, the open elements that it ends, and those that it does not look past."""

_ICON_FONT = re.compile(r"(?:^|\s)(?:material-(?:icons|symbols)|google-(?:symbols|material-icons))(?![a-z])")
_ICON_ELEMENT = re.compile(r"\w+-icon")
_ICON_CLASS = re.compile(r"(?i)(?:icons?|symbols?)(?:\s|$)")
_CODE_CLASSES = _names("command prompt path filename")
_ENDS_A_SPAN = re.compile(r"[a-z\d](?:\s*\n\s*)?</span>(?:[ \t\r]*\n\s*)?\Z")
_STARTS_A_PHRASE = re.compile(r"\s*[A-Z][a-z]")
_LIGATURE = re.compile(r"\s*[a-z0-9_-]+\s*</")


def depth_after_start(name: str, open_names: Sequence[str]) -> int:
    """Return how many of the open elements are still open when this one starts, by the standard's rules."""
    depth = len(open_names)
    if name in _ENDS:
        depth = _depth_without(open_names, depth, *_ENDS[name])
    if name in _ENDS_A_PARAGRAPH:
        depth = _depth_without(open_names, depth, _names("p"), _SCOPE | {"button"})
    return depth - (name in _HEADINGS and open_names[depth - 1] in _HEADINGS)


def _depth_without(open_names: Sequence[str], depth: int, ended: frozenset[str], scope: frozenset[str]) -> int:
    for place in reversed(range(depth)):
        if open_names[place] in ended:
            depth = place
        elif open_names[place] in scope:
            break
    return depth


def depth_ended_by(name: str, open_names: Sequence[str]) -> int | None:
    """Return the place of the open element that an end tag closes. None inside a cell closes one outside it."""
    scope = _TABLE_SCOPE if name in _TABLE_PARTS or name == "table" else _SCOPE
    if name == "li":
        scope |= {"ol", "ul"}
    for place in reversed(range(len(open_names))):
        if open_names[place] == name or (name in _HEADINGS and open_names[place] in _HEADINGS):
            return place
        if open_names[place] in scope and name not in ("html", "body", "template"):
            break
    return None


def is_icon(name: str, attributes: Mapping[str, str | None], text: str, content_start: int) -> bool:
    """Whether an element's text is the name of a picture in an icon font."""
    classes = attributes.get("class") or ""
    if _ICON_FONT.search(classes) or name in ("mat-icon", "md-icon", "v-icon"):
        return True
    may_be_icon = _ICON_ELEMENT.fullmatch(name) or (name in ("i", "span") and _ICON_CLASS.search(classes))
    return bool(may_be_icon and _LIGATURE.match(text, content_start))


def is_styled_as_code(name: str, attributes: Mapping[str, str | None]) -> bool:
    return name == "span" and not _CODE_CLASSES.isdisjoint((attributes.get("class") or "").split())


def is_next_label(name: str, text: str, start: int, end: int) -> bool:
    """Whether a tag starts the second of two spans that only a style sheet sets apart, such as a card's lines."""
    return name == "span" and bool(
        _STARTS_A_PHRASE.match(text, end) and _ENDS_A_SPAN.search(text, max(0, start - 200), start)
    )
