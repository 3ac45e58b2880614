"""Reading a paragraph's XML into nodes."""

import re
from collections.abc import Callable, Iterator

from fairseq_docnmt.formats.word.fields import with_fields_folded, with_result
from fairseq_docnmt.formats.word.nodes import Group, Kept, Node, Report, Text, kept_whole, text_of
from fairseq_docnmt.formats.word.part import Raw, value_of, values_of
from fairseq_docnmt.formats.word.ranges import NOISE_BOOKMARK, RANGE_MARKS, with_ranges_folded
from fairseq_docnmt.formats.word.styles import RunStyles
from fairseq_docnmt.formats.xml_elements import Element
from fairseq_docnmt.text.passage import Role
from fairseq_docnmt.text.words import has_words

_WRAPPERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo", "fldSimple", "sdt"}
_PROPERTIES = {"pPr", "rPr", "smartTagPr", "customXmlPr", "fldData"}
_RECOMPUTED = {"proofErr", "lastRenderedPageBreak", "softHyphen"}
"""These are about the source's spelling and layout, and mean nothing in a translation."""
_ROLES = {
    **dict.fromkeys(("tab", "ptab", ":oMathPara"), Role.BREAK),
    **dict.fromkeys((":oMath", "object", "ruby", "pgNum"), Role.WORD),
    "cr": Role.SPACE,
}
_REMOVED = ("del", "moveFrom")
_CONTROLS_OF_DATA = {"date", "checkbox", "citation", "bibliography", "picture", "equation"}
_BOUND_TO_A_NAME = re.compile(r"(?i):(creator|company\w*|manager|lastModifiedBy)\b")
_WHITE_SPACE = str.maketrans("\t\n\r", "   ")


class ParagraphReader:
    """`visit` is given each element that may hold passages of its own, such as a picture or a text box."""

    def __init__(self, styles: RunStyles, visit: Callable[[Element], None], report: Report) -> None:
        self.part, self.styles, self.visit, self.report = styles.part, styles, visit, report
        self.wrappers: list[Element] = []
        """Each wrapper whose content was read, such as a link or a content control."""

    def nodes(self, parent: Element) -> list[Node]:
        nodes: list[Node] = []
        for child in parent.children():
            tag = self.part.tag(child)
            if tag == "r":
                nodes += self._run(child)
            elif tag in _WRAPPERS:
                nodes += self._wrapper(child)
            elif tag not in _PROPERTIES and tag not in _RECOMPUTED:
                nodes.append(self._kept(child, (self.part.whole(child),)))
        return _with_halves_joined(with_ranges_folded(with_fields_folded(nodes, self.report)))

    def _run(self, run: Element) -> Iterator[Node]:
        style = self.styles.of(run.child("rPr"))
        head, tail = self.part.xml[self.part.start_tag(run)] + style.written, f"</{run.written_name}>".encode()
        for child in run.children():
            tag, raw = self.part.tag(child), (head, self.part.whole(child), tail)
            if tag == "t" and child.content:
                yield Text(child.all_text().translate(_WHITE_SPACE), style, raw)
            elif tag == "noBreakHyphen":
                yield Text("\u2011", style, raw)
            elif tag not in ("t", "rPr") and tag not in _RECOMPUTED:
                yield self._kept(child, raw)

    def _kept(self, element: Element, raw: Raw) -> Kept:
        tag = self.part.tag(element)
        if tag == "fldChar":
            return Kept(Role.BREAK, raw, value_of(element, "fldCharType"))
        if tag == "instrText":
            return Kept(Role.POINT, raw, tag, element.all_text())
        if tag in RANGE_MARKS:
            is_noise = NOISE_BOOKMARK.match(value_of(element, "name"))
            return Kept(Role.POINT, raw, "noiseStart" if is_noise else tag, value_of(element, "id"))
        if tag == "br":
            return Kept(Role.BREAK if value_of(element, "type") in ("page", "column") else Role.SPACE, raw, tag)
        if tag in _REMOVED:
            if any(each.name in ("t", "delText") and has_words(each.all_text()) for each in element.descendants()):
                self.report("text that a tracked change deletes")
        elif element.content:
            self.visit(element)
        shown = element.all_text().strip() if tag == ":oMath" else ""
        return Kept(_ROLES.get(tag, Role.POINT), raw, tag.lstrip(":"), shown)

    def _wrapper(self, element: Element) -> list[Node]:
        holder = element.child("sdtContent") if element.name == "sdt" else element
        inside = [child for child in holder.children() if child.name not in _PROPERTIES] if holder else []
        whole = self.part.whole(element)
        if not (holder and inside):
            return [Kept(Role.POINT, (whole,), element.name)]
        head, tail = (slice(whole.start, inside[0].start),), (slice(holder.close, whole.stop),)
        identity = {key: value for key, value in element.attributes.items() if not re.match(r"w\w*:(id|date)", key)}
        group = Group(head, self.nodes(holder), tail, element.name, identity)
        if element.name == "fldSimple":
            return [with_result(value_of(element, "instr"), group, self.report)]
        if element.name == "sdt" and holds_data(element):
            return [kept_whole([group], "control")]
        is_only_signs = all(isinstance(node, Text) and not re.search(r"\w", node.text) for node in group.children)
        if element.name == "ins" and is_only_signs:
            return group.children  # A translation has signs and spaces of its own, so the change has no place in it.
        self.wrappers.append(element)
        return [group]


def holds_data(control: Element) -> bool:
    """Whether a content control holds a date, a citation, a person's name or the like."""
    properties = control.child("sdtPr")
    settings = {child.name: child for child in properties.children()} if properties else {}
    if "showingPlcHdr" in settings:
        return False
    bound_to = values_of(settings.get("dataBinding")).get("xpath", "")
    return bool(_CONTROLS_OF_DATA & settings.keys() or _BOUND_TO_A_NAME.search(bound_to))


def _with_halves_joined(nodes: list[Node]) -> list[Node]:
    """Word cuts a link in two, and one author's insertion wherever its clock moved on, even inside a word."""
    joined: list[Node] = []
    for node in nodes:
        last = joined[-1] if joined else None
        if isinstance(node, Group) and isinstance(last, Group) and _are_halves(last, node):
            last.children += node.children
        else:
            joined.append(node)
    return joined


def _are_halves(first: Group, second: Group) -> bool:
    if (first.kind, first.identity) != (second.kind, second.identity):
        return False
    seam = text_of(first.children[-1:])[-1:] + text_of(second.children[:1])[:1]
    return first.kind == "hyperlink" or (first.kind == "ins" and seam.isalnum())
