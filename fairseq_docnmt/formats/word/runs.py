"""Tidying a paragraph's runs, so that words are whole and only the formatting that a reader sees is left."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import groupby

import regex

from fairseq_docnmt.formats.word.nodes import Group, Kept, Node, Report, Text, kept_whole, raw_of, text_of, texts_in
from fairseq_docnmt.formats.word.part import Part
from fairseq_docnmt.formats.word.styles import PLAIN, Look, Style
from fairseq_docnmt.text.passage import Role
from fairseq_docnmt.text.words import UNSPACED, has_words

_PUNCTUATION = re.compile(r"""[\s.,;:!?'"‘’“”«»…()\[\]{}<>=+×/%&$€£°–—-]*""")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_ORDINAL_ENDING = re.compile(r"st|nd|rd|th|[eè]re?|e|[eè]me|[oa]")
_EMPHASIS = {"b", "i", "u", "highlight", "shd", "color", "rStyle", "strike"}
_LONGEST_INDEX = 3


class TidyRuns:
    """One paragraph's nodes, tidied."""

    def __init__(self, part: Part, nodes: list[Node], code_styles: Collection[str], report: Report) -> None:
        self.part, self.code_styles, self.report = part, code_styles, report
        self.ordinal_style: Style | None = None
        """The style of the `th` in `4th`, if the paragraph has such an ending raised."""
        worded = [text.style for text in texts_in(nodes) if has_words(text.text)]
        # A font sets code apart, or hides some words, only if the rest of the paragraph is different.
        self._has_prose_font = not all(style.has_code_font for style in worded)
        self._is_visible = not all(style.value("vanish") for style in worded)
        self.nodes = self._tidied(nodes)

    def _tidied(self, nodes: list[Node]) -> list[Node]:
        tidy: list[Node] = []
        for node in _merged(nodes):
            if isinstance(node, Group):
                node.children = self._tidied(node.children)
                tidy.append(node if texts_in(node.children) else _kept_group(node))
            elif isinstance(node, Text):
                tidy += self._text(node, tidy[-1] if tidy else None)
            else:
                tidy.append(node)
        return _merged(_with_plain_punctuation(_merged(_with_whole_words(_merged(tidy)))))

    def _text(self, node: Text, before: Node | None) -> list[Node]:
        style = node.style
        if style.value("vanish") and self._is_visible:
            if has_words(node.text):
                self.report("hidden text inside a paragraph")
            return [Kept(Role.POINT, node.raw, "hidden")]
        if style.has_symbol_font and node.text.strip():
            return [Kept(Role.POINT, node.raw, "symbol")]
        is_code = style.value("rStyle") in self.code_styles or (style.has_code_font and self._has_prose_font)
        if is_code and node.text.strip():
            return self._kept_among_spaces(node, Role.WORD, "code")
        is_index = style.value("vertAlign") and node.text.strip().isalpha() and len(node.text.strip()) <= _LONGEST_INDEX
        if is_index and isinstance(before, Text) and before.text[-1].isalnum():
            if before.text[-1].isdigit() and _ORDINAL_ENDING.fullmatch(node.text.strip()):
                self.ordinal_style = style
                return [Text(node.text, before.style, node.raw)]
            return self._kept_among_spaces(node, Role.POINT, "index")
        return [node]

    def _kept_among_spaces(self, node: Text, role: Role, kind: str) -> list[Node]:
        """Keep a run's words. The spaces around them are the sentence's."""
        before, words, after = node.text.partition(node.text.strip())
        kept = Kept(role, (self.part.new_run(node.style.written, words),), kind, words)
        nodes: list[Node] = [Text(before, node.style, ()), kept, Text(after, node.style, ())]
        return [each for each in nodes if each is kept or text_of([each])]


def usual_style(nodes: list[Node]) -> Style:
    """Return the style that takes no tags: that of most of the text, or a plainer one to which it only adds."""
    texts = [node for node in nodes if isinstance(node, Text)] or texts_in(nodes)
    if not any(isinstance(node, Group) for node in nodes):  # Beside a link, a full stop shows the usual style.
        texts = [text for text in texts if not _PUNCTUATION.fullmatch(text.text)] or texts
    lengths = Counter[Look]()
    for text in texts:
        lengths[text.style.look] += len(text.text)
    if not lengths:
        return PLAIN
    commonest = max(lengths, key=lengths.__getitem__)
    plainest = min((look for look in lengths if look <= commonest), key=len)
    return next(text.style for text in texts if text.style.look == plainest)


def _kept_group(group: Group) -> Kept:
    kept = kept_whole(group.children, group.kind)
    breaks = any(isinstance(node, Kept) and node.role is Role.BREAK for node in group.children)
    return Kept(Role.BREAK if breaks else kept.role, raw_of([group]), group.kind, kept.text)


def _merged(nodes: list[Node]) -> list[Node]:
    """Join the neighbouring runs that look alike."""
    merged: list[Node] = []
    for look, group in groupby(nodes, lambda node: node.style.look if isinstance(node, Text) else None):
        alike = list(group)
        if look is None or len(alike) == 1:
            merged += alike
        else:
            texts = texts_in(alike)
            longest = max(texts, key=lambda text: len(text.text))
            merged.append(Text("".join(text.text for text in texts), longest.style, raw_of(alike)))
    return merged


def _with_whole_words(nodes: list[Node]) -> list[Node]:
    """Give each word one style, since a part of a word has no counterpart in another language."""
    whole: list[Node] = []
    for is_text, group in groupby(nodes, lambda node: isinstance(node, Text)):
        stretch = list(group)
        whole += _restyled(texts_in(stretch)) if is_text and len(stretch) > 1 else stretch
    return whole


def _restyled(texts: list[Text]) -> list[Text]:
    joined = "".join(text.text for text in texts)
    styles = [text.style for text in texts for _ in text.text]
    for word in _WORD.finditer(joined):
        own = styles[word.start() : word.end()]
        if len(set(own)) > 1 and not UNSPACED.search(word[0]):
            styles[word.start() : word.end()] = [_style_of_word(own)] * len(own)
    restyled, start = [], 0
    for style, characters in groupby(styles):
        end = start + len(list(characters))
        restyled.append(Text(joined[start:end], style, ()))
        start = end
    return restyled


def _style_of_word(styles: list[Style]) -> Style:
    """Emphasis on some letters spreads to the word. A large initial does not."""
    counts = Counter(styles)
    commonest = max(counts, key=counts.__getitem__)
    richest = max(counts, key=lambda style: len(style.look))
    is_emphasis = all(name in _EMPHASIS for name, _ in richest.look ^ commonest.look)
    return richest if is_emphasis and commonest.look < richest.look else commonest


def _with_plain_punctuation(nodes: list[Node]) -> list[Node]:
    """A space or a comma in a style of its own would be hidden from the model, so it takes a neighbour's."""
    usual, plain = usual_style(nodes), list(nodes)
    for place, node in enumerate(nodes):
        if not (isinstance(node, Text) and _PUNCTUATION.fullmatch(node.text)):
            continue
        around = [each.style for each in nodes[max(0, place - 1) : place + 2 : 2] if isinstance(each, Text)]
        is_in_phrase = place > 0 and len(around) == 2 and around[0].look == around[1].look and node.text == " "
        if is_in_phrase and not around[0].shows_on_spaces:
            plain[place] = Text(node.text, around[0], node.raw)
        elif node.text == " " or not (node.style.shows_on_spaces and node.text.isspace()):
            plain[place] = Text(node.text, usual, node.raw)
    return plain
