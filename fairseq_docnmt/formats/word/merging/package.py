"""The reviewer's archive while it is being changed: new parts, new relationships, and writing it back."""

import hashlib
import posixpath

from lxml import etree

from fairseq_docnmt.formats.word.archive import Relationship, relationships_part
from fairseq_docnmt.formats.word.merging.version import CannotMerge, Version, Xml, children_of

_CONTENT_TYPES = "[Content_Types].xml"
_RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"


class Package:
    def __init__(self, reviewed: Version, new: Version) -> None:
        self.reviewed, self.new = reviewed, new
        self._added_files: dict[str, bytes] = {}
        self._added_trees: dict[str, Xml] = {}
        self._added_relationships: set[tuple[str, str]] = set()

    def relate(self, part: str, related: Relationship) -> str:
        """Give one of the reviewer's parts a relationship that the new version has, and return its id."""
        target = related.target
        if not related.is_external:
            if target not in self.new.archive.parts or self.new.relationships(target):
                raise CannotMerge  # A chart, for one, brings parts of its own.
            content = self.new.archive.parts[target]
            name = hashlib.sha256(content).hexdigest()[:16] + posixpath.splitext(target)[1]
            target = posixpath.join(posixpath.dirname(target), name)
            if target not in self._added_files and target not in self.reviewed.archive.parts:
                self._added_files[target] = content
                self._declare(target, related.target)
        return self._add_relationship(part, related._replace(target=target))

    def root_of(self, kind: str) -> Xml:
        """Return the reviewer's notes or lists. If there are none, begin them as the new version does."""
        root = self.reviewed.root_of(kind)
        if root is not None:
            return root
        if kind not in self._added_trees:
            related = next(each for each in self.new.relationships(self.new.archive.main).values() if each.kind == kind)
            if related.target in self.reviewed.archive.parts:
                raise CannotMerge
            root = etree.fromstring(etree.tostring(self.new.tree(related.target)))
            root[:] = [child for child in children_of(root) if self.new.value(child, "type") not in ("", "normal")]
            self._added_trees[kind] = self.reviewed.trees[related.target] = root
            self._declare(related.target, related.target)
            self._add_relationship(self.reviewed.archive.main, related)
        return self._added_trees[kind]

    def written(self) -> bytes:
        """Return the archive. A part that was only read stays byte for byte."""
        changed, before = dict(self._added_files), Version(self.reviewed.archive.content)
        for part, root in self.reviewed.trees.items():
            if part not in before.archive.parts or etree.tostring(root) != etree.tostring(before.tree(part)):
                changed[part] = etree.tostring(
                    root.getroottree(), encoding="UTF-8", xml_declaration=True, standalone=True
                )
        return self.reviewed.archive.with_parts(changed)

    def _add_relationship(self, part: str, related: Relationship) -> str:
        listing = relationships_part(part)
        identifier = "rId" + hashlib.sha256(repr(related).encode()).hexdigest()[:16]
        if identifier in self.reviewed.relationships(part) or (part, identifier) in self._added_relationships:
            return identifier
        self._added_relationships.add((part, identifier))
        if listing not in self.reviewed.archive.parts and listing not in self.reviewed.trees:
            self.reviewed.trees[listing] = etree.Element(
                f"{{{_RELATIONSHIPS}}}Relationships", nsmap={None: _RELATIONSHIPS}
            )
        entry = etree.SubElement(self.reviewed.tree(listing), f"{{{_RELATIONSHIPS}}}Relationship")
        entry.attrib.update({"Id": identifier, "Type": related.type})
        if related.is_external:
            entry.attrib.update({"Target": related.target, "TargetMode": "External"})
        else:
            entry.set("Target", posixpath.relpath(f"/{related.target}", f"/{posixpath.dirname(part)}"))
        return identifier

    def _declare(self, part: str, original: str) -> None:
        """Give a part the content type that its original has in the new version."""
        types = {
            each.get("PartName") or each.get("Extension", "").lower(): each
            for each in children_of(self.new.tree(_CONTENT_TYPES))
        }
        declared = types.get(f"/{original}", types.get(original.rpartition(".")[2].lower()))
        if declared is None:
            raise CannotMerge
        listing = self.reviewed.tree(_CONTENT_TYPES)
        tag = etree.QName(etree.QName(listing).namespace, "Override")
        etree.SubElement(listing, tag, PartName=f"/{part}", ContentType=declared.get("ContentType", ""))
