"""One XML part of a Word document: its tree, and the bytes that each element takes."""

import codecs
import re
from xml.sax.saxutils import escape

from fairseq_docnmt.formats.word.archive import Archive
from fairseq_docnmt.formats.xml_elements import Element, elements
from fairseq_docnmt.formats.xml_reading import NOT_IN_XML

NAMESPACES = (
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",
)
_ROOTS = ("document", "hdr", "ftr", "footnotes", "endnotes", "comments", "styles")
_TAG = re.compile(rb"""<[^"'>]*(?:(?:"[^"]*"|'[^']*')[^"'>]*)*>""")
_ATTRIBUTE = re.compile(rb"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}

Raw = tuple[bytes | slice, ...]
"""XML to write: new bytes, and ranges of the part, which may hold translations of their own."""


class Part:
    def __init__(self, archive: Archive, name: str) -> None:
        content = archive.parts[name]
        self.name, self.encoding = name, _UTF_16.get(content[:2], "utf-8")
        try:
            self.xml = content.decode(self.encoding).encode()
        except UnicodeError:
            raise archive.damaged(f"{name} is neither UTF-8 nor UTF-16") from None
        *_, self.root = elements([self.xml], f"{archive.name}, {name}", _ROOTS, "utf-8")
        self._default_namespace = self.root.attributes.get("xmlns")
        self._is_own_prefix: dict[str, bool] = {}
        self.prefix = self.root.written_name.removesuffix(self.root.name)
        """What stands before the name of a new element: usually `w:`."""
        declared = [key for key, value in self.root.attributes.items() if ":" in key and value in NAMESPACES]
        self.attribute_prefix = declared[0].removeprefix("xmlns:") + ":" if declared else ""

    def tag(self, element: Element) -> str:
        """Return the plain name of an element of Word's own, and that of any other after a colon."""
        prefix, _, name = element.written_name.rpartition(":")
        if prefix not in self._is_own_prefix:
            self._is_own_prefix[prefix] = element.inherited(f"xmlns:{prefix}".rstrip(":")) in NAMESPACES
        return name if self._is_own_prefix[prefix] else f":{name}"

    def start_tag(self, element: Element) -> slice:
        return self._tag_at(element.start)

    def whole(self, element: Element) -> slice:
        start_tag = self.start_tag(element)
        is_empty = self.xml.endswith(b"/>", 0, start_tag.stop)
        return start_tag if is_empty else slice(element.start, self._tag_at(element.close).stop)

    def quoted_value(self, element: Element, key: str) -> slice:
        """Return the range of an attribute's value, with its quotes."""
        attributes = _ATTRIBUTE.finditer(self.xml, element.start, self.start_tag(element).stop)
        return next(slice(*found.span(2)) for found in attributes if found[1] == key.encode())

    def new_element(self, name: str, values: dict[str, str]) -> bytes:
        """Spell an empty element of Word's own, whose values need no escaping."""
        prefix = self.attribute_prefix or "w:"
        declaration = "" if self.attribute_prefix else f' xmlns:w="{self._default_namespace}"'
        attributes = "".join(f' {prefix}{key}="{value}"' for key, value in values.items())
        return f"<{self.prefix}{name}{declaration}{attributes}/>".encode()

    def new_run(self, properties: bytes, text: str) -> bytes:
        start, end = f'<{self.prefix}t xml:space="preserve">', f"</{self.prefix}t>"
        inside = escape(NOT_IN_XML.sub("", text)).replace("\u2011", f"{end}<{self.prefix}noBreakHyphen/>{start}")
        return f"<{self.prefix}r>".encode() + properties + f"{start}{inside}{end}</{self.prefix}r>".encode()

    def _tag_at(self, place: int) -> slice:
        found = _TAG.match(self.xml, place)
        assert found, "the parser has read a tag here"
        return slice(*found.span())


def values_of(element: Element | None) -> dict[str, str]:
    """Return an element's attributes by their names without prefixes."""
    attributes = element.attributes if element else {}
    return {key.rpartition(":")[2]: value for key, value in attributes.items() if not key.startswith("xmlns")}


def value_of(element: Element | None, key: str = "val") -> str:
    return values_of(element).get(key, "")
