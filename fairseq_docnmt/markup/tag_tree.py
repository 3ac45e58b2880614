"""Taking a sentence's tags and line breaks off its words.

A sentence is a tree. *Cuts* (line breaks, anchors, and tags whose partner lies in another sentence) keep their order,
and divide it into parts. *Pairs* inside a part may change places, as their words do, but keep their nesting.
"""

from dataclasses import dataclass, field

from fairseq_docnmt.text.passage import MARK, Passage, Role
from fairseq_docnmt.text.words import WORD


@dataclass(eq=False)
class Node:
    """A pair of tags, or a run of cuts, over a range of the sentence without its tags."""

    start: int
    end: int
    opening: str = ""
    closing: str = ""
    """The closing tag is empty for cuts, whose marks and spaces are all in `opening`."""
    children: list["Node"] = field(default_factory=list)

    @property
    def words_needed(self) -> int:
        return max(bool(self.closing), sum(child.words_needed for child in self.children))


class TagTree:
    """A sentence's tags, taken off its words."""

    def __init__(self, marked: str, passage: Passage) -> None:
        self.marked, self.passage, self.root = marked, passage, Node(0, 0)
        self.text = self._parse(marked) if MARK.search(marked) else marked
        """The sentence without its tags. It keeps the marks that stand for words."""
        self.root.end = len(self.text)

    def _parse(self, marked: str) -> str:
        text, path, present = "", [self.root], set(marked)
        for character in marked:
            mark = self.passage.marks[character] if MARK.match(character) else None
            siblings = path[-1].children
            cut = siblings[-1] if siblings and not siblings[-1].closing else None
            cut = cut if cut and not WORD.search(text, cut.end) else None
            if mark is None or mark.role is Role.WORD:
                if cut and character in ".,!?;:)" and cut.end == len(text) and text.endswith(" "):
                    text = text.rstrip()  # The space belongs to the mark, as in `well done 🎉.`
                    cut.start = cut.end = len(text)
                text += character
                # All the spaces that indent the next line belong to its break.
                if cut and character.isspace() and (text[cut.end :].isspace() or not cut.opening[-1].isspace()):
                    cut.opening += character
            elif mark.partner not in present:
                if cut is None:
                    siblings.append(cut := Node(len(text), len(text), text[len(text.rstrip()) :]))
                cut.opening += character
                text += " " * (mark.role is Role.SPACE)
            elif mark.role is Role.OPEN:
                siblings.append(Node(len(text), len(text), character, mark.partner))
                path.append(siblings[-1])
            else:
                path.pop().end = len(text)
        return text
