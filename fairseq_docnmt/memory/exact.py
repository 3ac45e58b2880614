"""An exact match's translation, given the tags and placeholders of the sentence at hand."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fairseq_docnmt.formats.inline_codes import is_standalone_code
from fairseq_docnmt.markup.protection import protect, settle_marks
from fairseq_docnmt.markup.stand_ins import BY_POSITION, PLACEHOLDER
from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.memory.keys import BREAKS, key_of_passage, levelled, marked, without_tags
from fairseq_docnmt.text.passage import MARK, TEXT_OR_MARK, Passage, PassageBuilder, Role
from fairseq_docnmt.text.words import Span

_NUMBERED = re.compile(r"%(\d{1,2})\$(.+)")
_BREAKS_WITH_SPACES = re.compile(rf" ?[{Role.SPACE.value}{Role.BREAK.value}] ?")


class Fitted(NamedTuple):
    text: str
    passage: Passage
    """The sentence's passage, with a further mark for each placeholder that the translator has numbered."""
    has_tags: bool
    """If not, the entry was tagged in another way, and the sentence's tags are still to be placed."""


class Query:
    """A range of a passage, marked as an entry would be. What a format or a model's alphabet has marked may differ."""

    def __init__(self, passage: Passage, span: Span, spells_code: bool = False) -> None:
        """With `spells_code`, code counts as its words, for a memory that was made without markup."""
        self._passage, self._spelled = passage, dict[str, str]()
        builder = PassageBuilder(passage.line, passage.marks)
        for piece in TEXT_OR_MARK.finditer(passage.text, *span):
            mark = passage.marks.get(piece[0])
            if mark and mark.role is Role.WORD and mark.name and (spells_code or _is_typed(mark.markup)):
                self._spelled[piece[0]] = mark.name if _is_typed(mark.markup) else mark.name.strip("`")
                builder.add_text(self._spelled[piece[0]])
            else:
                builder.copy(passage, *piece.span())
        self._own = trimmed(settle_marks(protect(builder.build())))
        self.key = key_of_passage(self._own)

    def has_placeholders_of(self, entry: Entry) -> bool:
        return _names(self._own) == _names(marked(entry.source))

    def fitted(self, entry: Entry) -> Iterator[Fitted]:
        """Yield the translation with the tags where the translator put them, if it can, and then without tags."""
        source, target = trimmed(marked(entry.source)), trimmed(marked(entry.target))
        if key_of_passage(source) != self.key:
            return
        if _shape(source) == _shape(self._own):
            yield from self._with_own_marks(source, target, self._own, has_tags=True)
        yield from self._with_own_marks(_untagged(source), _untagged(target), _untagged(self._own), has_tags=False)

    def _with_own_marks(self, source: Passage, target: Passage, own: Passage, has_tags: bool) -> Iterator[Fitted]:
        ours = dict(zip(MARK.findall(source.text), MARK.findall(own.text), strict=True))
        found = _counterparts(source, target, own, ours)
        if found is None:
            return
        builder, numbered = PassageBuilder(own.line, self._passage.marks), set[str]()
        for piece in TEXT_OR_MARK.findall(target.text):
            if piece in found and found[piece] in self._passage.marks:
                builder.copy(replace(own, text=found[piece], spelling={}), 0, 1)
            elif piece in found and not _numbers(target.marks[piece].name, own.marks[found[piece]].name):
                builder.add_text(_typed(own, found[piece]))
            elif piece in found:
                numbered.add(own.marks[found[piece]].name)
                builder.add(Role.WORD, target.marks[piece].name, name=target.marks[piece].name)
            else:
                builder.add_text(_typed(target, piece))
        built = builder.build()
        if (has_tags or not numbered) and (text := self._with_spelled_marks(built.text)) is not None:
            yield Fitted(text, replace(self._passage, marks=built.marks), has_tags)

    def _with_spelled_marks(self, text: str) -> str | None:
        """Turn what was spelled back into marks, so that the file's writer does not escape it. Code must be found."""
        for mark, name in sorted(self._spelled.items(), key=lambda item: -len(item[1])):
            bounds = r"(?<!\w)" * name[:1].isalnum(), r"(?!\w)" * (name[-1:].isalnum() and name[0] != "%")
            text, count = re.subn(re.escape(name).join(bounds), mark, text, count=1)
            if not (name and count) and not _is_typed(self._passage.marks[mark].markup):
                return None
        return text


def trimmed(passage: Passage) -> Passage:
    return replace(passage, text=passage.text[slice(*inner_span(passage))])


def inner_span(passage: Passage) -> Span:
    """Return a passage's range without the spaces and breaks at its ends."""
    shape = "".join(" " if sign in (Role.SPACE.value, Role.BREAK.value) else sign for sign in passage.shape())
    start = len(shape) - len(shape.lstrip())
    return start, max(start, len(shape.rstrip()))


def _counterparts(source: Passage, target: Passage, own: Passage, ours: dict[str, str]) -> dict[str, str] | None:
    """Map the target's marks to the sentence's. None if the translation would lose, add or confuse any."""
    found, unused = dict[str, str](), [mark for mark in ours if source.marks[mark].role not in BREAKS]
    in_order = [mark for mark in unused if BY_POSITION.fullmatch(source.marks[mark].name)]
    for mark in MARK.findall(target.text):
        role, _, name, partner, *_ = target.marks[mark]
        if role is Role.CLOSE and partner in found:
            closing = own.marks[found[partner]].partner
            same_link = (
                each for each in unused if ours[each] == closing and _typed(source, each) == _typed(own, closing)
            )
            if not (any(same_link) and _is_another_target(_typed(target, mark), _typed(own, closing))):
                found[mark] = closing
            unused = [each for each in unused if ours[each] != closing]
        elif same := next((each for each in unused if _typed(source, each) == _typed(target, mark)), None):
            found[mark] = ours[same]
            unused.remove(same)
        elif (number := _NUMBERED.fullmatch(name)) and set(in_order[int(number[1]) - 1 :][:1]) & set(unused):
            found[mark] = ours[in_order[int(number[1]) - 1]]
            unused.remove(in_order[int(number[1]) - 1])
        elif role not in BREAKS and not _is_prose(target, mark):
            return None
    # A translator may put another link or name in place of one, which holds only for the very same one.
    if not all(_is_prose(source, mark) and _typed(source, mark) == _typed(own, ours[mark]) for mark in unused):
        return None
    breaks = _breaks(target, own)
    return found | breaks if breaks is not None and _keeps_order(found, target, own) else None


def _is_another_target(theirs: str, ours: str) -> bool:
    """Whether a translator has pointed a link of Markdown or reStructuredText elsewhere, and it holds no placeholder."""
    return theirs != ours and not (theirs.startswith("</") or PLACEHOLDER.search(theirs) or PLACEHOLDER.search(ours))


def _breaks(target: Passage, own: Passage) -> dict[str, str] | None:
    """A translation may have more or fewer lines than its source, where one break is like another."""
    theirs, ours = (
        [mark for mark in MARK.findall(side.text) if side.marks[mark].role in BREAKS] for side in (target, own)
    )
    if len(theirs) == len(ours):
        return dict(zip(theirs, ours, strict=True))
    are_alike = len({own.marks[mark].markup for mark in ours if _is_typed(own.marks[mark].markup)}) == 1
    return (
        dict.fromkeys(theirs, ours[0])
        if are_alike and all(_is_typed(own.marks[mark].markup) for mark in ours)
        else None
    )


def _keeps_order(found: dict[str, str], target: Passage, own: Passage) -> bool:
    """A program fills in placeholders without a name or number from left to right."""
    places = [
        own.text.index(ours)
        for theirs, ours in found.items()
        if BY_POSITION.fullmatch(own.marks[ours].name) and not _numbers(target.marks[theirs].name, own.marks[ours].name)
    ]
    return places == sorted(places)


def _numbers(theirs: str, ours: str) -> bool:
    """Whether the first is the second with a number, as `%2$s` is `%s`."""
    numbered = _NUMBERED.fullmatch(theirs)
    return numbered is not None and f"%{numbered[2]}" == ours


def _is_prose(passage: Passage, mark: str) -> bool:
    """Whether a mark is a link, a quotation of code or an emoji, on which no program relies."""
    role, markup, name, *_ = passage.marks[mark]
    is_code = PLACEHOLDER.fullmatch(name) or is_standalone_code(name) or name.startswith(("%", "$"))
    return role in (Role.WORD, Role.POINT) and _is_typed(markup) and not (is_code or _typed(passage, mark)[:1] == "<")


def _is_typed(markup: tuple[str | slice, ...]) -> bool:
    return all(isinstance(part, str) for part in markup)


def _typed(passage: Passage, piece: str) -> str:
    return passage.write(piece, str, lambda markup: "".join(map(str, markup)))


def _names(passage: Passage) -> list[str]:
    return [passage.marks[mark].name for mark in MARK.findall(without_tags(passage.text, passage))]


def _shape(passage: Passage) -> str:
    return _BREAKS_WITH_SPACES.sub("\n", levelled(passage.shape()))


def _untagged(passage: Passage) -> Passage:
    return replace(passage, text=without_tags(passage.text, passage))
