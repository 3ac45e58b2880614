"""Walking through a document's parts for all that a reader sees."""

import re
from collections import Counter
from dataclasses import dataclass, field

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.other_language import can_be_judged, is_in_other_language
from fairseq_docnmt.formats.strings.prose import is_prose
from fairseq_docnmt.formats.word.fields import OpenFields
from fairseq_docnmt.formats.word.languages import is_right_to_left
from fairseq_docnmt.formats.word.nodes import Node, text_of, texts_in
from fairseq_docnmt.formats.word.paragraphs import Paragraph, shown
from fairseq_docnmt.formats.word.part import Part, value_of
from fairseq_docnmt.formats.word.reading import ParagraphReader, holds_data
from fairseq_docnmt.formats.word.runs import TidyRuns
from fairseq_docnmt.formats.word.story import Edit, Story
from fairseq_docnmt.formats.word.styles import NamedStyles, RunStyles
from fairseq_docnmt.formats.xml_elements import Element
from fairseq_docnmt.text.passage import PROSE, Passage, PassageBuilder, Role
from fairseq_docnmt.text.words import has_words

_ATTRIBUTES_OF_PROSE = {
    **dict.fromkeys((":docPr", ":cNvPr"), ("title", "descr")),
    **dict.fromkeys((":shape", ":rect", ":group"), ("alt",)),
    **dict.fromkeys(("tblCaption", "tblDescription"), ("val",)),
    ":textpath": ("string",),
    "hyperlink": ("tooltip",),
    "listItem": ("displayText",),
}
_BEFORE_DIRECTION = re.compile(
    "pStyle|keep.*|pageBreakBefore|framePr|widowControl|numPr|suppress(LineNumbers|AutoHyphens)|pBdr|shd|tabs|kinsoku"
    "|wordWrap|overflowPunct|topLinePunct|autoSpace.."
)
"""The properties of a paragraph that the schema puts before `bidi`."""


@dataclass
class Gathered:
    """What a document's parts hold, in the order of reading."""

    languages: tuple[str, str]
    styles: NamedStyles
    findings: dict[Passage, list[Finding]] = field(default_factory=dict)
    """Each passage, with what the reader has to say about it."""
    paragraphs: dict[Passage, Paragraph] = field(default_factory=dict)
    headings: list[Passage] = field(default_factory=list)
    contents: list[Passage] = field(default_factory=list)
    """The entries of tables of contents."""
    letters: Counter[str] = field(default_factory=Counter)
    """How much text is in each other language, and under the empty name in the source language."""
    number: int = 0
    """That of the last paragraph with text. It serves as a passage's line."""

    def report(self, what: str) -> None:
        finding = Finding("untranslated", f"{what} is left as it was")
        last = next(reversed(self.findings), None)
        if last is None or self.findings[last] != [finding]:  # A bibliography has many paragraphs, and one finding.
            self.findings[Passage(self.number)] = [finding]


class StoryReader:
    def __init__(self, part: Part, gathered: Gathered) -> None:
        self.part, self.gathered, self.story = part, gathered, Story(part, [])
        self._styles, self._fields = RunStyles(part), OpenFields()
        self._turns_round = len(set(map(is_right_to_left, gathered.languages))) == 2
        self._in_drawing: dict[tuple[str, ...], Passage] | None = None
        self._visit(part.root)

    def _visit(self, element: Element) -> None:
        tag = self.part.tag(element)
        if tag == "p":
            self._paragraph(element)
        elif tag == "txbxContent":
            outer, self._fields = self._fields, OpenFields()
            self._visit_children(element)
            self._fields = outer
        elif tag == "sdt" and holds_data(element):
            if any(each.name == "bibliography" for each in element.descendants()):
                self.gathered.report("a bibliography")
        elif tag == "t" and has_words(element.all_text()):
            self.gathered.report("text in a phonetic guide or an unknown element")
        elif tag == ":Fallback":
            number = self.gathered.number
            self._visit_children(element)
            self.gathered.number = number  # Its paragraphs are copies.
        elif tag == "altChunk":
            self.gathered.report("an embedded document")
        else:
            first_edit, outer_drawing = len(self.story.edits), self._in_drawing
            if outer_drawing is None and tag in (":AlternateContent", "drawing"):
                self._in_drawing = {}
            self._attributes(element)
            self._visit_children(element)
            self._in_drawing = outer_drawing
            if tag == "sdt":
                self._unbind(element, [edit.passages[0] for edit in self.story.edits[first_edit:]])

    def _visit_children(self, element: Element) -> None:
        for child in element.children():
            self._visit(child)

    def _paragraph(self, element: Element) -> None:
        gathered, properties = self.gathered, element.child("pPr")
        style = value_of(properties.child("pStyle")) if properties else ""
        gathered.number += any(each.name == "t" for each in element.descendants())
        if style in gathered.styles.for_code:
            return
        inner: list[Element] = []
        reader = ParagraphReader(self._styles, inner.append, gathered.report)
        nodes = reader.nodes(element)
        was_in_contents = self._fields.is_in_contents
        self._fields.follow(nodes, gathered.report)
        is_in_contents = was_in_contents or self._fields.is_in_contents
        if has_words(text_of(nodes)) and self._is_in_source_language(nodes, style):
            runs = TidyRuns(self.part, nodes, gathered.styles.for_code, gathered.report)
            if has_words(text_of(runs.nodes)):
                passage = self._add_paragraph(element, Paragraph(runs, gathered.number))
                self._follow_wrappers(reader.wrappers, passage)
                if is_in_contents:
                    gathered.contents.append(passage)
                elif any(value_of(mark, "name").startswith("_Toc") for mark in element.children("bookmarkStart")):
                    gathered.headings.append(passage)
        for each in inner:
            self._visit(each)

    def _is_in_source_language(self, nodes: list[Node], style: str) -> bool:
        text, named = text_of(nodes), self.gathered.styles.languages
        lengths = Counter[str]()
        for each in texts_in(nodes):
            lengths[each.style.language or named.get(style) or named.get("", "")] += len(each.text)
        marked = max(lengths, key=lengths.__getitem__)
        is_other = is_in_other_language(text, marked, self.gathered.languages[0])
        if can_be_judged(text):
            self.gathered.letters[marked if is_other else ""] += len(text)
        if is_other:
            self.gathered.report(f"text in {marked}")
        return not is_other

    def _add_paragraph(self, element: Element, paragraph: Paragraph) -> Passage:
        passage, properties = self._added(paragraph.passage), element.child("pPr")
        self.gathered.paragraphs[passage] = paragraph
        start = self.part.whole(properties).stop if properties else self.part.start_tag(element).stop
        self.story.edits.append(Edit(slice(start, element.close), [passage], paragraph))
        if self._turns_round:
            self.story.edits.append(self._turning(properties, start, passage))
        return passage

    def _turning(self, properties: Element | None, end: int, passage: Passage) -> Edit:
        """Return the edit that gives a paragraph, whose properties end at `end`, the target language's direction."""
        others = [child for child in properties.children() if child.name != "bidi"] if properties else []
        written: list[bytes | slice] = [self.part.whole(child) for child in others]
        place = sum(bool(_BEFORE_DIRECTION.fullmatch(child.name)) for child in others)
        written.insert(
            place, self.part.new_element("bidi", {"val": f"{is_right_to_left(self.gathered.languages[1]):d}"})
        )
        raw = (f"<{self.part.prefix}pPr>".encode(), *written, f"</{self.part.prefix}pPr>".encode())
        return Edit(slice(properties.start if properties else end, end), [passage], raw)

    def _follow_wrappers(self, wrappers: list[Element], passage: Passage) -> None:
        for wrapper in wrappers:
            self._attributes(wrapper)
            if wrapper.name == "sdt" and (properties := wrapper.child("sdtPr")):
                self._visit(properties)
                if any(each.name == "t" and has_words(each.all_text()) for each in wrapper.descendants()):
                    self._unbind(wrapper, [passage])

    def _unbind(self, control: Element, passages: list[Passage]) -> None:
        """Word fills a bound control from the document's properties on opening, which would undo its translation."""
        properties = control.child("sdtPr")
        if properties and not any(
            map(properties.child, ("showingPlcHdr", "dropDownList", "comboBox", "repeatingSection"))
        ):
            self.story.edits.extend(
                Edit(self.part.whole(each), passages, ()) for each in properties.children("dataBinding")
            )

    def _attributes(self, element: Element) -> None:
        wanted = _ATTRIBUTES_OF_PROSE.get(self.part.tag(element), ())
        for key, value in element.attributes.items():
            if key.rpartition(":")[2] in wanted and is_prose(value) and not re.search(r"\.\w{3,4}$", value):
                builder = PassageBuilder(self.gathered.number)
                for place, piece in enumerate(re.split(r"([\n\r\t]+)", value)):
                    if place % 2:
                        builder.add(Role.BREAK, piece)
                    else:
                        builder.add_text(piece)
                passage = self._added(builder.build(syntax=PROSE))
                self.story.edits.append(Edit(self.part.quoted_value(element, key), [passage], None))

    def _added(self, passage: Passage) -> Passage:
        """A drawing holds its text twice, for new programs and for old. Both copies share one passage."""
        if self._in_drawing is not None:
            spelled = (shown(mark.markup) for mark in passage.marks.values())
            passage = self._in_drawing.setdefault((passage.text, *spelled), passage)
        self.gathered.findings.setdefault(passage, [])
        return passage
