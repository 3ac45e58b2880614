"""Fields. An instruction is always kept. Its result is translated where it is the document's own prose."""

from dataclasses import dataclass

from fairseq_docnmt.formats.word.nodes import Group, Kept, Node, Report, Text, kept_whole, raw_of, text_of
from fairseq_docnmt.text.passage import Role
from fairseq_docnmt.text.words import has_words

_OF_PROSE = {"HYPERLINK", "REF", "STYLEREF", "TOC", "FORMTEXT", "FILLIN"}
_OF_DATA = {
    *("PAGE", "PAGEREF", "NUMPAGES", "SECTION", "SECTIONPAGES", "SEQ", "NOTEREF", "DATE", "TIME", "CREATEDATE"),
    *("SAVEDATE", "PRINTDATE", "AUTHOR", "USERNAME", "LASTSAVEDBY", "FILENAME", "MERGEFIELD", "CITATION", "ADDIN"),
}
_DEEPEST = 20
"""Word nests no more fields than this."""


def with_fields_folded(nodes: list[Node], report: Report) -> list[Node]:
    """Make one node of each field that begins and ends among these nodes."""
    folded: list[Node] = []
    beginnings: list[int] = []
    for node in nodes:
        folded.append(node)
        if _is(node, "begin"):
            beginnings = [*beginnings[1 - _DEEPEST :], len(folded) - 1]
        elif _is(node, "end") and beginnings:
            start = beginnings.pop()
            folded[start:] = [_field(folded[start:], report)]
    return folded


def with_result(instruction: str, field: Group, report: Report) -> Node:
    """Return a field as a group if its result is to be translated, and otherwise as one kept thing."""
    name, result = _name(instruction), text_of(field.children)
    # With these switches, a reference shows a paragraph's number.
    shows_number = name in ("REF", "STYLEREF") and not {"\\r", "\\n", "\\w", "\\s"}.isdisjoint(instruction.split())
    if name in _OF_PROSE and has_words(result) and not shows_number:
        return field
    if name not in _OF_DATA and has_words(result) and not shows_number:
        report(f"the result of the field {name}")
    kept = kept_whole([field], "field")
    if name == "NOTEREF":
        kept.role = Role.POINT
    elif name in _OF_DATA - {"ADDIN"}:  # Its result may be missing until Word computes it.
        kept.role = Role.WORD
    kept.text = kept.text or kept_whole(field.children, "field").text
    return kept


def _field(nodes: list[Node], report: Report) -> Node:
    result_start = next((place + 1 for place, node in enumerate(nodes) if _is(node, "separate")), len(nodes) - 1)
    head = nodes[:result_start]
    instruction = "".join(node.text for node in head if isinstance(node, Kept) and node.kind == "instrText")
    kind = "link" if _name(instruction) == "HYPERLINK" else "field"
    return with_result(instruction, Group(raw_of(head), nodes[result_start:-1], raw_of(nodes[-1:]), kind), report)


def _name(instruction: str) -> str:
    return next(iter(instruction.upper().split()), "")


def _is(node: Node, kind: str) -> bool:
    return isinstance(node, Kept) and node.kind == kind


@dataclass
class _OpenField:
    instruction: str = ""
    is_in_result: bool = False


class OpenFields:
    """The fields that run over several paragraphs, such as a table of contents or a bibliography."""

    def __init__(self) -> None:
        self._open: list[_OpenField] = []

    @property
    def is_in_contents(self) -> bool:
        return any(_name(field.instruction) == "TOC" for field in self._open)

    def follow(self, nodes: list[Node], report: Report) -> None:
        """Read the next paragraph, and have it keep the text that lies in an instruction or in a result to be kept."""
        for place, node in enumerate(nodes):
            if isinstance(node, Group):
                self.follow(node.children, report)
            elif isinstance(node, Kept):
                self._note(node)
            elif keeping := self._field_that_keeps():
                nodes[place] = self._kept(node, keeping, report)

    def _note(self, node: Kept) -> None:
        if node.kind == "begin":
            self._open = [*self._open[1 - _DEEPEST :], _OpenField()]
        elif self._open and node.kind == "instrText":
            self._open[-1].instruction = (self._open[-1].instruction + node.text)[:100]
        elif self._open and node.kind == "separate":
            self._open[-1].is_in_result = True
        elif self._open and node.kind == "end":
            self._open.pop()

    def _field_that_keeps(self) -> _OpenField | None:
        for field in self._open:
            if not field.is_in_result or _name(field.instruction) not in _OF_PROSE:
                return field
        return None

    @staticmethod
    def _kept(text: Text, field: _OpenField, report: Report) -> Kept:
        if has_words(text.text):
            report(f"the result of the field {_name(field.instruction)}")
        return Kept(Role.BREAK, text.raw, "field", text.text)
