"""What speaks for and against each group of sentences: meaning, shared words, lengths and punctuation."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import regex

from fairseq_docnmt.alignment.band import Band, band_around, find_anchors, similarities
from fairseq_docnmt.alignment.lattice import LONGEST, SHAPES
from fairseq_docnmt.alignment.links import count_links
from fairseq_docnmt.alignment.sentences import Encoded, unit_length

_SHARE_OF_MEAN, _SENTENCES_OF_DOUBT = 0.7, 5
_CELLS_AT_ONCE = 20_000
_CLOSERS = r"""[\s"'\p{Pe}\p{Pi}\p{Pf}]*$"""
_ENDINGS = [regex.compile(rf"(?r)[{signs}]{_CLOSERS}") for signs in ("?？؟", "!！", ":：", ";；,，", ".。।…")]
"""Kinds of last sign. A sentence with none of them, such as a heading, is of one more kind."""
_PAUSES, _OPEN = (2, 3), len(_ENDINGS)
_INITIAL = regex.compile(r"(?<!\w)\p{Lu}\p{Ll}? ?\.$")
_WORD = regex.compile(r"\p{L}{3}|[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]")


class Side:
    """The measures of one text. Each array has a first place for no sentence, so that a band's rows index it."""

    def __init__(self, texts: Sequence[str], encoded: Sequence[Encoded]) -> None:
        vectors = np.stack([each.sentence for each in encoded])
        # The mean holds the language and the topic, which all sentences share.
        self.vectors = unit_length(vectors - _SHARE_OF_MEAN * vectors.sum(axis=0) / (len(texts) + _SENTENCES_OF_DOUBT))
        self.letters = np.array([1, *(sum(map(str.isalnum, text)) + 1 for text in texts)], np.float32)
        self.words = np.array([1, *(len(each.words) for each in encoded)], np.float32)
        self.weights = np.sqrt(self.words)
        self.endings = np.array([_OPEN, *map(_ending, texts)])
        self.is_scrap = np.array([False, *(not _WORD.search(text) for text in texts)])
        self.is_cut = np.array([False, *map(_is_cut, texts)])
        self.goes_on = np.isin(self.endings, _PAUSES)
        self.goes_on[1:-1] |= np.array([text[:1].islower() for text in texts[1:]], bool)
        self.norms = np.ones((LONGEST + 1, len(texts) + 1), np.float32)
        """By a group's size and last sentence, the length of the weighted sum of its vectors."""
        weighted = self.vectors * self.weights[1:, None]
        sums = np.zeros_like(weighted)
        for size in range(1, min(LONGEST, len(texts)) + 1):
            sums[size - 1 :] += weighted[: len(texts) - size + 1]
            self.norms[size, 1:] = np.maximum(np.linalg.norm(sums, axis=1), 1e-6)


class Evidence:
    """The features of every group in the band of two texts."""

    def __init__(self, texts: tuple[Sequence[str], Sequence[str]], encoded: Sequence[Sequence[Encoded]]) -> None:
        self.source, self.target = source, target = Side(texts[0], encoded[0]), Side(texts[1], encoded[1])
        self.anchors = find_anchors(source.vectors, target.vectors)
        self.band: Band = band_around(self.anchors, (len(texts[0]), len(texts[1])))
        self._products = similarities(self.band, source.vectors, target.vectors)
        self._links = count_links(self.band, *encoded)
        self._linked = [np.bincount(places, self._links[:-1]) for places in (self.band.rows, self.band.columns)]
        self._crossing = _crossing_links(self.band, self._links)
        self._log_ratio = 0.0
        if len(self.anchors):
            ratios = source.letters[self.anchors[:, 0] + 1] / target.letters[self.anchors[:, 1] + 1]
            self._log_ratio = float(np.median(np.log(ratios)))

    def features(self) -> Iterator[tuple[slice, int, dict[str, np.ndarray]]]:
        """Yield some cells, a shape's number, and the features of the groups of that shape which end there."""
        for start in range(0, self.band.size, _CELLS_AT_ONCE):
            cells = slice(start, min(start + _CELLS_AT_ONCE, self.band.size))
            for number, shape in enumerate(SHAPES):
                yield cells, number, self.features_of(cells, shape)

    def features_of(self, cells: slice | np.ndarray, shape: tuple[int, int]) -> dict[str, np.ndarray]:
        """Return the features of the groups of one shape that end at these cells."""
        source, target, rows, columns = self.source, self.target, self.band.rows[cells], self.band.columns[cells]
        ours = np.maximum(rows - np.arange(shape[0])[:, None], 0)  # [source sentences, groups], the last first
        theirs = np.maximum(columns - np.arange(shape[1])[:, None], 0)  # [target sentences, groups]
        pairs = self.band.index(ours[:, None], theirs[None])  # [source sentences, target sentences, groups]

        def members(of_source: np.ndarray, of_target: np.ndarray, first: int = 0) -> np.ndarray:
            return np.concatenate([of_source[ours[first:]], of_target[theirs[first:]]])  # [sentences, groups]

        weighted = self._products[pairs] * source.weights[ours][:, None] * target.weights[theirs][None]
        cosine = weighted.sum(axis=(0, 1)) / source.norms[shape[0], rows] / target.norms[shape[1], columns]
        links = self._links[pairs]
        linked = np.concatenate([links.sum(axis=1), links.sum(axis=0)])  # [sentences, groups]
        words = members(source.words, target.words)
        covered = linked / (words + 1)
        our_letters, their_letters = source.letters[ours].sum(axis=0), target.letters[theirs].sum(axis=0)
        mismatch = np.abs(np.log(our_letters / their_letters) - self._log_ratio)
        ones = np.ones(len(rows))
        return {
            "group": ones,
            "further sentences": ones * (sum(shape) - 2),
            "several on both sides": ones * (min(shape) - 1),
            "cosine": cosine,
            "squared cosine": np.maximum(cosine, 0) ** 2,
            "links": linked.sum(axis=0) / 10,
            "root links": np.sqrt(linked).sum(axis=0),
            "words": words.sum(axis=0) / 10,
            "log words": np.log(words).sum(axis=0),
            "coverage": covered.sum(axis=0),
            "least coverage": np.sqrt(covered.min(axis=0)),
            "share of own links": (linked / (members(self._linked[0], self._linked[1]) + 1)).sum(axis=0),
            "links across the end": self._crossing[cells],
            "length mismatch": mismatch,
            "length mismatch by size": mismatch * np.sqrt(words.sum(axis=0)) / 10,
            "same ending": source.endings[rows] == target.endings[columns],
            "joins inside a sentence": members(source.goes_on, target.goes_on, 1).sum(axis=0),
            "joins after a false stop": members(source.is_cut, target.is_cut, 1).sum(axis=0),
            "joins after a heading": members(source.endings == _OPEN, target.endings == _OPEN, 1).sum(axis=0),
            "one side goes on": source.goes_on[rows] != target.goes_on[columns],
            "scraps": members(source.is_scrap, target.is_scrap).sum(axis=0),
        }


def _ending(text: str) -> int:
    return next((kind for kind, pattern in enumerate(_ENDINGS) if pattern.search(text[-12:])), _OPEN)


def _is_cut(text: str) -> bool:
    """Whether a splitter has probably cut a sentence short, after an initial or inside brackets."""
    return text.count("(") > text.count(")") or bool(_INITIAL.search(text[-12:]))


def _crossing_links(band: Band, links: np.ndarray) -> np.ndarray:
    """Return, for each cell, the root of the links from the two sentences before it to the other text's two after it."""
    total = np.zeros(band.size, np.float32)
    for before, after in product((0, -1), (1, 2)):
        total += links[band.index(band.rows + before, band.columns + after)]
        total += links[band.index(band.rows + after, band.columns + before)]
    return np.sqrt(total)
