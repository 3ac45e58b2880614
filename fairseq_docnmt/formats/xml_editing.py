"""An XML file that is edited in place, by its elements."""

import re
from collections.abc import Collection
from xml.sax.saxutils import escape

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.edited_text import EditedText, character_places, encoding_of_mark
from fairseq_docnmt.formats.xml_elements import Element, declared_encoding, elements
from fairseq_docnmt.formats.xml_reading import NOT_IN_XML

_START_TAG = re.compile(r"""<[^\s/>]+(?:\s+[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*'))*(?P<closing>\s*/?>)""")


class EditedXml(EditedText):
    def __init__(self, content: bytes, name: str, languages: tuple[str, str], units: Collection[str]) -> None:
        """Only the `units` keep their content."""
        encoding = declared_encoding(content)
        if encoding and encoding.lower().startswith("utf-16") and not encoding_of_mark(content):
            raise UserError(
                f"{name} declares {encoding}, but has no byte order mark. Declare the encoding that it has."
            )
        super().__init__(content, name, languages, encoding, has_references=True)
        self._place_of = character_places(self.text)
        *self.inner, self.root = elements([self.text.encode()], name, units, "utf-8")

    def set_attributes(self, element: Element, attributes: dict[str, str]) -> None:
        """Give a start tag these attributes. Its others stay as they are written."""
        start, end = self.tag(element).start(), self.tag(element).start("closing")
        missing = dict(attributes)

        def changed(found: re.Match[str]) -> str:
            return written_attributes({found[1]: missing.pop(found[1])}) if found[1] in missing else found[0]

        tag = re.sub(r"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""", changed, self.text[start:end])
        self.edit(start, end, tag + written_attributes(missing))

    def space_before(self, element: Element) -> str:
        start = self.tag(element).start()
        before = self.text[max(0, start - 200) : start]
        return before[len(before.rstrip()) :]

    def range_with_space(self, element: Element) -> tuple[int, int]:
        return self.tag(element).start() - len(self.space_before(element)), self.end_tag(element).stop

    def tag(self, element: Element) -> re.Match[str]:
        tag = _START_TAG.match(self.text, self._place_of(element.start))
        assert tag, "expat has read this tag"
        return tag

    def end_tag(self, element: Element) -> slice:
        tag, start = self.tag(element), self._place_of(element.close)
        if tag[0].endswith("/>"):
            return slice(tag.end(), tag.end())
        return slice(start, self.text.index(">", start) + 1)


def escaped(text: str) -> str:
    return escape(NOT_IN_XML.sub("", text), {"\r": "&#13;"})


def written_attributes(attributes: dict[str, str]) -> str:
    return "".join(f" {key}={_quoted(value)}" for key, value in attributes.items())


def _quoted(value: str) -> str:
    return '"' + escape(value, {'"': "&quot;"}) + '"'
