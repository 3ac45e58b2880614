"""The ZIP archive of a Word document, and the relationships that say what each of its parts is."""

import copy
import io
import lzma
import posixpath
import struct
import zipfile
import zlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.binary import kind_by_start
from fairseq_docnmt.formats.xml_elements import elements

MAX_UNPACKED_BYTES = 20_000_000
MAX_PARTS = 10_000
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED = 1
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, OSError, ValueError, RuntimeError)


class Relationship(NamedTuple):
    type: str
    target: str
    """A part's name in the archive, or an address outside it."""
    is_external: bool

    @property
    def kind(self) -> str:
        """The last word of the type, such as `header`, which both editions of the standard share."""
        return self.type.rpartition("/")[2]


class Archive:
    """A document's parts, unpacked."""

    def __init__(self, content: bytes, name: str) -> None:
        self.content, self.name = content, name
        _refuse_other_formats(content, name)
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                self._entries, self._comment = archive.infolist(), archive.comment
                self._refuse_unsafe_entries()
                # Reading only the stated size bounds the memory where an entry understates it.
                self.parts = {entry.filename: archive.open(entry).read(entry.file_size) for entry in self._entries}
        except UserError:
            raise
        except _DAMAGE as error:
            raise self.damaged(str(error) or "it is cut short") from None
        self._by_lower_case = {part.lower().replace("\\", "/"): part for part in self.parts}
        main = self.related("", "officeDocument")
        if not main:
            raise UserError(f"{name} is a ZIP archive, but no Word document. Save it from Word as DOCX.")
        self.main = main[0]

    def damaged(self, reason: str) -> UserError:
        return UserError(f"{self.name} is damaged: {reason}. Open it in Word, and save it again as DOCX.")

    def relationships(self, part: str) -> dict[str, Relationship]:
        """Return a part's relationships by their ids. The empty name is that of the archive itself."""
        listing = self._by_lower_case.get(relationships_part(part).lower())
        if listing is None:
            return {}
        found = {}
        for element in elements([self.parts[listing]], f"{self.name}, {listing}", (), None):
            if element.name == "Relationship":
                target, is_external = (
                    element.attributes.get("Target", ""),
                    element.attributes.get("TargetMode") == "External",
                )
                target = target if is_external else self._resolved(part, target)
                found[element.attributes.get("Id", "")] = Relationship(
                    element.attributes.get("Type", ""), target, is_external
                )
        return found

    def related(self, part: str, kind: str) -> list[str]:
        """Return the parts of one kind to which a part refers, by name."""
        targets = {each.target for each in self.relationships(part).values() if each.kind == kind}
        return sorted(targets & self.parts.keys())

    def with_parts(self, changed: Mapping[str, bytes]) -> bytes:
        """Return the archive with other content for some parts. Entries keep their order, dates and compression."""
        if all(self.parts.get(part) == content for part, content in changed.items()):
            return self.content
        added = [zipfile.ZipInfo(part) for part in changed if part not in self.parts]
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.comment = self._comment
            for entry in self._entries:
                archive.writestr(copy.copy(entry), changed.get(entry.filename, self.parts[entry.filename]))
            for entry in added:
                archive.writestr(entry, changed[entry.filename], zipfile.ZIP_DEFLATED)
        return packed.getvalue()

    def _resolved(self, part: str, target: str) -> str:
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(part), target)).lstrip("/")
        return self._by_lower_case.get(path.lower()) or self._by_lower_case.get(unquote(path).lower(), path)

    def _refuse_unsafe_entries(self) -> None:
        if sum(entry.file_size for entry in self._entries) > MAX_UNPACKED_BYTES:
            cure = "Split it, or compress its pictures."
            raise UserError(f"{self.name} unpacks to more than {MAX_UNPACKED_BYTES:,} bytes. {cure}")
        if len(self._entries) > MAX_PARTS:
            raise UserError(f"{self.name} has more than {MAX_PARTS:,} parts. Split it.")
        if any(entry.flag_bits & _ENCRYPTED for entry in self._entries):
            raise _has_password(self.name)
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in self._entries):
            raise self.damaged("it is compressed in a way that Word does not read")
        if len({entry.filename for entry in self._entries}) < len(self._entries):
            raise self.damaged("two of its parts have one name")


def relationships_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _refuse_other_formats(content: bytes, name: str) -> None:
    if content.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise _has_password(name)
        raise UserError(f"{name} is in the old DOC format, whatever its name. Save it from Word as DOCX.")
    kind = kind_by_start(content[:4096])
    if kind and not (content.startswith(b"PK") and kind in ("DOCX", "PPTX")):  # Each can be embedded in the other.
        raise UserError(f"{name} is a {kind} file, whatever its name. Save it from Word as DOCX.")
    if not content.startswith(b"PK"):
        what = "no ZIP archive, as a Word document is" if content else "empty"
        raise UserError(f"{name} is {what}. Give it the ending of its own format, or save it from Word as DOCX.")


def _has_password(name: str) -> UserError:
    return UserError(f"{name} is encrypted. Remove its password in Word, and save it again.")
