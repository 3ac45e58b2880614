"""The content of an XLIFF source as a passage, and the order that its codes must keep."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.xliff_reading import HALVES, asks_to_translate, name_of_pair
from fairseq_docnmt.formats.xml_editing import EditedXml, escaped
from fairseq_docnmt.formats.xml_elements import Element
from fairseq_docnmt.text.passage import MARK, Passage, PassageBuilder, Role
from fairseq_docnmt.text.words import has_words

WRAPPING = ("g", "pc", "mrk")
_ANNOTATIONS = ("mrk", "sm", "em")
_BREAKS = ("lb", "pb", "cb", "x-lb", "x-br", "x-tab", "xlf:lb", "xlf:pb")
_TAG = re.compile(r"""<(?:[\w.-]+:)?(?P<name>\w+)(?:[^<>"']|"[^"]*"|'[^']*')*+>""")
_NAMING = re.compile(r"""\s(?P<key>id|startRef)\s*=\s*["'](?P<id>[^"']*)["']""")
_REORDERED = Finding("span-order", "codes with canReorder must keep their order, which may not suit the translation")
_SUB_FLOW = Finding("untranslated", "the text in a code's <sub> is not translated")


class InlineReader:
    """Reads the sources of one unit in order, since an annotation may start in one and end in another."""

    def __init__(self, file: EditedXml, is_translated: bool) -> None:
        self.file = file
        self._wishes: dict[str | Element, bool] = {"unit": is_translated}
        """Whether the unit, and each open annotation that says so, is to be translated. The last one counts."""
        self._builder = PassageBuilder(0)
        self._places: dict[int, Element] = {}
        """Each code of the source, by where its mark starts in the file."""

    def passage_of(self, source: Element) -> Passage:
        self.skip(source)
        passage = self._builder.build()
        if any(each.name == "sub" and has_words(each.all_text()) for each in source.descendants()):
            self.file.findings[passage] = [_SUB_FLOW]
        if any(_is_fixed(code) for code in self._places.values()):
            self.file.mend_with(passage, partial(_with_fixed_order, self._places))
        return passage

    def skip(self, source: Element) -> None:
        self._builder, self._places = PassageBuilder(self.file.line_at(self.file.tag(source).start())), {}
        self._gather(source.content)

    @property
    def _is_translated(self) -> bool:
        return next(reversed(self._wishes.values()))

    def _gather(self, content: list[Element | str]) -> None:
        number = 0
        while number < len(content):
            part = content[number]
            if isinstance(part, str):
                self._add_text(part)
            elif (last := self._end_of_kept_words(content, number)) is not None:
                self._add_code(Role.WORD, part, self._whole(part).start, self._whole(content[last]).stop)
                number = last
            elif part.name in WRAPPING and part.content:
                self._add_pair(part)
            else:
                self._add_single(part)
            number += 1

    def _add_text(self, text: str) -> None:
        if not self._is_translated:
            self._builder.add(Role.BREAK, escaped(text).replace("\n", self.file.newline))
            return
        for piece in re.split("([<>&\r\n\t])", text):
            if piece in ("\n", "\t", "\r"):
                self._builder.add(Role.SPACE, self.file.newline if piece == "\n" else escaped(piece))
            else:
                self._builder.add_text(piece, escaped(piece))

    def _end_of_kept_words(self, content: list[Element | str], first: int) -> int | None:
        """Return the last part of an annotation that keeps its words, if it can move through a sentence whole."""
        opening = content[first]
        if isinstance(opening, str) or asks_to_translate(opening) is not False or not self._is_translated:
            return None
        unpaired = set[str]()
        for number in range(first, len(content)):
            part = content[number]
            for code in [] if isinstance(part, str) else [part, *part.descendants()]:
                if asks_to_translate(code) or (code is not opening and code.name == "sm"):
                    return None
                if code.name in ("sm", "em", "sc", "ec"):
                    unpaired ^= {name_of_pair(code)}
            if opening.name != "sm" or name_of_pair(opening) not in unpaired:
                is_whole = isinstance(part, Element) and (part is opening or part.name == "em")
                return number if is_whole and not unpaired else None
        return None

    def _add_pair(self, pair: Element) -> None:
        wish = asks_to_translate(pair)
        divides = pair.attributes.get("mtype") == "seg" or wish == (not self._is_translated)
        if wish is not None:
            self._wishes[pair] = wish
        self._add_code(Role.BREAK if divides else Role.OPEN, pair, *self.file.tag(pair).span(), pair.name)
        self._gather(pair.content)
        closing = self.file.end_tag(pair)
        self._add_code(Role.BREAK if divides else Role.CLOSE, pair, closing.start, closing.stop, pair.name)
        self._wishes.pop(pair, None)

    def _add_single(self, code: Element) -> None:
        whole, name, was_translated = self._whole(code), f"#{name_of_pair(code)}", self._is_translated
        if code.name == "sm" and (wish := asks_to_translate(code)) is not None:
            self._wishes[name] = wish
        elif code.name == "em":
            self._wishes.pop(name, None)
        kind = code.attributes.get("ctype") or code.attributes.get("subType")
        if code.name in HALVES and self._is_translated == was_translated:
            self._add_code(HALVES[code.name], code, whole.start, whole.stop, name)
        elif code.name in (*HALVES, "it") or kind in _BREAKS:
            self._add_code(Role.BREAK, code, whole.start, whole.stop, "")
        else:
            self._add_code(Role.WORD, code, whole.start, whole.stop)

    def _add_code(self, role: Role, code: Element, start: int, end: int, name: str | None = None) -> None:
        self._places[start] = code
        name = f"<{code.name} id={code.attributes.get('id', '')}>" if name is None else name
        self._builder.add(role, slice(start, end), name=name)

    def _whole(self, element: Element | str) -> slice:
        assert isinstance(element, Element), "an annotation ends with a tag"
        return slice(self.file.tag(element).start(), self.file.end_tag(element).stop)


def with_unique_ids(content: str) -> str:
    """Give each repeat of a code an id of its own, as XLIFF 2 requires. A message's branches may repeat one."""
    seen = Counter[tuple[str, str]]()

    def renamed(tag: re.Match[str]) -> str:
        if not (naming := _NAMING.search(tag[0])):
            return tag[0]
        key, name = naming["key"], naming["id"]
        seen[key, name] += 1
        if seen[key, name] == 1:
            return tag[0]
        needs_base = key == "id" and tag["name"] not in _ANNOTATIONS and not re.search(r"\s(dataRef|copyOf)", tag[0])
        written = f' {key}="{name}-copy{seen[key, name]}"' + (f' copyOf="{name}"' if needs_base else "")
        return tag[0][: naming.start()] + written + tag[0][naming.end() :]

    return _TAG.sub(renamed, content)


def _is_fixed(code: Element) -> bool:
    return code.attributes.get("canReorder") in ("no", "firstNo")


def _with_fixed_order(places: dict[int, Element], passage: Passage) -> Passage:
    """If the translation breaks up a sequence of codes that cannot be reordered, restore the order of the source."""

    def codes_in(mark: str) -> list[Element]:
        ranges = (part for part in passage.marks[mark].markup if isinstance(part, slice))
        return [places[part.start] for part in ranges if part.start in places]

    def sequences(text: str) -> set[tuple[Element | None, Element]]:
        """Each code that must directly follow another, with that one. Annotations are no codes."""
        codes = [code for mark in MARK.findall(text) for code in codes_in(mark) if code.name not in _ANNOTATIONS]
        neighbours = zip([None, *codes], codes, strict=False)
        return {(before, code) for before, code in neighbours if code.attributes.get("canReorder") == "no"}

    if sequences(passage.translation) == sequences(passage.text):
        return passage
    in_order = [mark for mark in MARK.findall(passage.text) if codes_in(mark)]
    remaining = iter(in_order)
    translation = MARK.sub(lambda mark: next(remaining) if codes_in(mark[0]) else mark[0], passage.translation)
    return replace(passage.with_findings(_REORDERED), translation=translation)
