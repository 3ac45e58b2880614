"""Putting a sentence's tags and line breaks on the matching words of its translation."""

import re

from fairseq_docnmt.markup.alignment import WordScorer, best_cut, best_run, evidence, evidence_of_a_name
from fairseq_docnmt.markup.tag_tree import Node, TagTree
from fairseq_docnmt.text.passage import MARK, Passage, Role
from fairseq_docnmt.text.words import UNSPACED, WORD, Span, word_spans

_AFTER_PUNCTUATION, _BALANCE = 2.0, 4.0
_SIGNS_BEFORE = re.compile(r"(?:[«“\"(\[¿¡]\s?)+$")
_SIGNS_AFTER = re.compile(r"(?:\s?[^\w\s«“(\[¿¡])+?(?=\s+[\w\"«“(\[]|\s*$)")
_BETWEEN_WORDS = re.compile(r"(?<![«“(\[\s])\s+(?![\s?!;:»”)\]%])")


class TagsDoNotFit(Exception):
    """The translation has too few words for the sentence's tags, or its spans cannot be nested as they were."""


def place_tags(tree: TagTree, target: str, scorer: WordScorer | None) -> str:
    """Return a translation with the sentence's tags on the matching words."""
    if not tree.root.children:
        return target
    marked = _Placement(tree, target, scorer).fill(tree.root, 0, len(target))
    if _nesting(marked, tree.passage) != _nesting(tree.marked, tree.passage):
        raise TagsDoNotFit
    # A link's target may hold a placeholder that is filled in by position.
    with_tags, without = (_ordered_marks(text, tree.passage) for text in (marked, target))
    if len(with_tags) > len(without) and with_tags != _ordered_marks(tree.marked, tree.passage):
        raise TagsDoNotFit
    return marked


def _ordered_marks(marked: str, passage: Passage) -> list[str]:
    return [mark for mark in MARK.findall(marked) if passage.marks[mark].is_ordered]


def _nesting(marked: str, passage: Passage) -> dict[str, set[str]]:
    """Return, for each mark that stands for a word, the tags before it whose partners are not before it."""
    found, unpaired = {}, set[str]()
    for character in MARK.findall(marked):
        if (mark := passage.marks[character]).role is Role.WORD:
            found[character] = set(unpaired)
        elif mark.partner:
            unpaired ^= {min(character, mark.partner)}
    return found


class _Placement:
    def __init__(self, tree: TagTree, target: str, scorer: WordScorer | None) -> None:
        self.source, self.passage, self.target, self.words = tree.text, tree.passage, target, word_spans(target)
        nodes, spans = [tree.root], {}
        for parent in nodes:
            nodes += parent.children
            for node in parent.children:
                if not self._covers(node, parent.start, parent.end) and (node.closing or self._is_inside(node, parent)):
                    spans[node] = (node.start if node.closing else 0, node.end)
        self.weights: dict[Node, list[float]] = {}
        for node in list(spans):
            if node.closing and (sure := evidence_of_a_name(self.source, spans[node], target)):
                self.weights[node] = sure
                del spans[node]
        self.weights |= zip(spans, evidence(self.source, list(spans.values()), target, scorer), strict=True)

    def fill(self, parent: Node, start: int, end: int) -> str:
        """Return a range of the translation, with all that `parent` holds."""
        parts, cuts = [Node(parent.start, parent.end)], []
        for node in parent.children:
            if node.closing:
                parts[-1].children.append(node)
            else:
                parts[-1].end = node.start
                parts.append(Node(node.end, parent.end))
                cuts.append(node)
        written = ""
        for number, cut in enumerate(cuts):
            left, right = self._gap(cut, parts[number], parts[number + 1 :], start, end)
            written += self._with_pairs(parts[number], start, left) + self._glue(cut, left, right)
            start = right
        return written + self._with_pairs(parts[-1], start, end)

    def _gap(self, cut: Node, before: Node, after: list[Node], start: int, end: int) -> Span:
        """Return the spaces at which a cut goes. Each part that had words keeps some, while there are enough."""
        places = self._places(start, end)
        needed = [max(part.words_needed, self._has_words(part.start, part.end)) for part in (before, *after)]
        if not places or not needed[0]:
            return start, start
        if not any(needed[1:]):
            is_before_signs = self.source[cut.end : after[-1].end].strip()
            return (self.words[places[-1]][1],) * 2 if is_before_signs else (end, end)
        gaps = {place: gap for place in places[1:] if (gap := self._gap_before(place))}
        order = list(gaps)
        allowed = order[needed[0] - 1 : max(needed[0], len(order) + 1 - sum(needed[1:]))]
        if not allowed:
            return end, end
        is_after_sign = not self.source[: cut.start].rstrip()[-1:].isalnum()

        def bonus(place: int) -> float:
            has_sign = gaps[place][0] > self.words[place - 1][1]
            imbalance = abs(self.words[place][0] / len(self.target) - cut.start / len(self.source))
            return _AFTER_PUNCTUATION * (has_sign and is_after_sign) - _BALANCE * imbalance

        return gaps[best_cut(self.weights[cut], allowed, bonus)]

    def _gap_before(self, place: int) -> Span | None:
        start, end = self.words[place - 1][1], self.words[place][0]
        if found := _BETWEEN_WORDS.search(self.target, start, end):
            return found.span()
        return (end, end) if UNSPACED.match(self.target, end) else None

    def _glue(self, cut: Node, left: int, right: int) -> str:
        has_space = any(c.isspace() or self.passage.marks[c].role is Role.SPACE for c in cut.opening)
        return cut.opening if has_space else cut.opening + self.target[left:right]

    def _with_pairs(self, part: Node, start: int, end: int) -> str:
        if not part.children:
            return self.target[start:end]
        free = self._places(start, end)
        if len(free) < part.words_needed:
            raise TagsDoNotFit
        if self._covers(part.children[0], part.start, part.end):
            runs = {part.children[0]: (free[0], free[-1] + 1)}
        else:
            runs = self._by_evidence(part.children, free) or self._in_order(part.children, free)
        ordered = sorted(runs, key=runs.__getitem__)
        limits = [*(self.words[runs[node][0]][0] for node in ordered[1:]), end]
        written = ""
        for node, limit in zip(ordered, limits, strict=True):
            left, right = self._with_signs(node, runs[node], start, limit)
            written += self.target[start:left] + node.opening + self.fill(node, left, right) + node.closing
            start = right
        return written + self.target[start:end]

    def _by_evidence(self, pairs: list[Node], free: list[int]) -> dict[Node, Span] | None:
        """Give each pair the run of words that aligns with it best. The surest pair chooses first."""
        runs = {}
        for node in sorted(pairs, key=lambda node: -best_run(self.weights[node], free)[0]):
            if not free:
                return None
            first, last = self._whole_words(best_run(self.weights[node], free)[1], free)
            while last - first < node.words_needed and (last in free or first - 1 in free):
                first, last = (first, last + 1) if last in free else (first - 1, last)
            if last - first < node.words_needed:
                return None
            runs[node], free = (first, last), [place for place in free if not first <= place < last]
        return runs

    def _whole_words(self, run: Span, free: list[int]) -> Span:
        """A run takes in both halves of `sous-titre` or `3,5`, and does not end at `l'`."""
        first, last = run
        while first - 1 in free and self._is_joined(first, "-.,"):
            first -= 1
        while last in free and self._is_joined(last, "-.,'’"):
            last += 1
        return first, last

    def _is_joined(self, place: int, signs: str) -> bool:
        before, after = self.words[place - 1], self.words[place]
        is_mark = MARK.search(self.target, before[0], after[1])
        return self.target[before[1] : after[0]] in tuple(signs) and not is_mark

    @staticmethod
    def _in_order(pairs: list[Node], free: list[int]) -> dict[Node, Span]:
        runs, first = {}, free[0]
        for node in pairs:
            runs[node], first = (first, first + node.words_needed), first + node.words_needed
        return runs

    def _with_signs(self, node: Node, run: Span, start: int, end: int) -> Span:
        """Where the source has quotes or a colon inside its tags, so has the translation."""
        left, right = self.words[run[0]][0], self.words[run[1] - 1][1]
        inside = self.source[node.start : node.end].strip()
        if not WORD.match(inside) and (signs := _SIGNS_BEFORE.search(self.target, max(start, left - 8), left)):
            left = signs.start()
        is_open = self.target.count("(", left, right) > self.target.count(")", left, right)
        if is_open and self.target.startswith(")", right):
            right += 1
        elif not WORD.match(inside[-1:]) and (signs := _SIGNS_AFTER.match(self.target, right, right + 12)):
            right = signs.end() if signs.end() <= end and not MARK.search(signs[0]) else right
        return left, right

    def _places(self, start: int, end: int) -> list[int]:
        return [place for place, (first, last) in enumerate(self.words) if start <= first and last <= end]

    def _has_words(self, start: int, end: int) -> bool:
        return bool(WORD.search(self.source, start, end))

    def _covers(self, node: Node, start: int, end: int) -> bool:
        return bool(node.closing) and not (self._has_words(start, node.start) or self._has_words(node.end, end))

    def _is_inside(self, cut: Node, parent: Node) -> bool:
        return self._has_words(parent.start, cut.start) and self._has_words(cut.end, parent.end)
