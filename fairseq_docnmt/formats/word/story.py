"""A part that holds text, such as the body or a header, and the edits that put translations into it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from fairseq_docnmt.formats.word.languages import Proofing
from fairseq_docnmt.formats.word.paragraphs import Paragraph, Pieces
from fairseq_docnmt.formats.word.part import Part, Raw
from fairseq_docnmt.text.passage import Passage


class Edit(NamedTuple):
    """A range that changes if any of some passages does."""

    range: slice
    passages: list[Passage]
    new: Paragraph | Raw | None
    """A paragraph's content, fixed XML, or None for an attribute whose value is the translation."""


class Story(NamedTuple):
    part: Part
    edits: list[Edit]

    def written(self, translations: Mapping[Passage, Pieces], proofing: Proofing) -> bytes:
        """Return the part with these translations. A passage that has none stays byte for byte."""
        edits = [edit for edit in self.edits if any(passage in translations for passage in edit.passages)]
        edits.sort(key=lambda edit: (edit.range.start, edit.range.start < edit.range.stop, -edit.range.stop))

        def new_content(edit: Edit) -> Iterable[bytes | slice]:
            if isinstance(edit.new, Paragraph):
                return edit.new.written(translations[edit.passages[0]], self.part, proofing)
            if edit.new is None:
                return [quoteattr("".join(map(str, translations[edit.passages[0]]))).encode()]
            return edit.new

        def edited(start: int, stop: int, first: int) -> bytes:
            """A range that is written back may hold edits of its own, such as those of a text box."""
            pieces = []
            for place in range(bisect_left(edits, start, first, key=lambda edit: edit.range.start), len(edits)):
                edit = edits[place]
                if edit.range.start >= stop:
                    break
                if start <= edit.range.start and edit.range.stop <= stop:
                    pieces.append(self.part.xml[start : edit.range.start])
                    for piece in new_content(edit):
                        pieces.append(edited(piece.start, piece.stop, place + 1) if isinstance(piece, slice) else piece)
                    start = edit.range.stop
            return b"".join(pieces) + self.part.xml[start:stop]

        return edited(0, len(self.part.xml), 0).decode().encode(self.part.encoding)
