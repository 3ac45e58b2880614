"""The lexical translation consistency ratio, LTCR (Lyu et al. 2021).

Of all pairs of occurrences of one source term in one document, the share that are translated alike.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import count, islice, pairwise
from math import comb

import numpy as np

MIN_TERM_LETTERS = 5
"""Shorter words are mostly function words, which need not be consistent."""
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+|[^\W\d_]+")
_MOST_WORDS = 150
_ITERATIONS, _DIAGONAL_PULL, _UNALIGNED_SHARE = 6, 4.0, 0.08


class TermConsistency:
    """Words are aligned by a model learned from the source, the references and the text that is being measured."""

    def __init__(
        self,
        source: Sequence[str],
        references: Sequence[Sequence[str]],
        document_starts: Sequence[int],
        terms: Collection[str] | None = None,
    ) -> None:
        self.source, self.reference = _words(source), _words(references[0])
        self.documents = list(pairwise([*document_starts, len(source)]))
        self.terms = None if terms is None else {term.lower() for term in terms}

    def ratio(self, lines: Sequence[str]) -> float | None:
        """From 0 to 100; None if no term repeats. An untranslated occurrence agrees with no other."""
        aligned = _align_in_stretches(self.source * 2, _words(lines) + self.reference)
        alike = pairs = 0
        for start, end in self.documents:
            translations: dict[str, Counter[str | None]] = defaultdict(Counter)
            for words, targets in zip(self.source[start:end], aligned[start:end], strict=True):
                for word, target in zip(words, targets, strict=True):
                    translations[word][target] += 1
            for counts in (counts for word, counts in translations.items() if self._is_term(word)):
                pairs += comb(counts.total(), 2)
                alike += sum(comb(times, 2) for target, times in counts.items() if target)
        return 100 * alike / pairs if pairs else None

    def _is_term(self, word: str) -> bool:
        if self.terms is not None:
            return word in self.terms
        return len(word) >= (2 if word >= "\u3040" else MIN_TERM_LETTERS)


def _words(lines: Sequence[str]) -> list[list[str]]:
    return [_WORD.findall(line.lower()) for line in lines]


def _align_in_stretches(sources: list[list[str]], targets: list[list[str]]) -> list[list[str | None]]:
    """Aligning takes the square of a line's length, so both sides of a long one are cut at the same shares."""
    counts = [max(1, -(-max(map(len, pair)) // _MOST_WORDS)) for pair in zip(sources, targets, strict=True)]

    def stretches(lines: list[list[str]]) -> list[list[str]]:
        return [
            words[len(words) * part // parts : len(words) * (part + 1) // parts]
            for words, parts in zip(lines, counts, strict=True)
            for part in range(parts)
        ]

    aligned = iter(_align(stretches(sources), stretches(targets)))
    return [[word for stretch in islice(aligned, parts) for word in stretch] for parts in counts]


def _align(sources: list[list[str]], targets: list[list[str]]) -> list[list[str | None]]:
    """Each source word's likeliest target word under IBM Model 2, with a prior that favours the diagonal."""
    ids: dict[str | None, int] = defaultdict(count().__next__)
    choices: list[list[str | None]] = [[None, *words] for words in targets]
    cells, priors = [], []  # Each source word against each of its choices, flattened.
    for words, options in zip(sources, choices, strict=True):
        source_ids, target_ids = (np.array([ids[word] for word in side], dtype=np.int64) for side in (words, options))
        cells.append((target_ids[None] << 32 | source_ids[:, None]).ravel())
        places = [(np.arange(size) + 0.5) / max(size, 1) for size in (len(words), len(options) - 1)]
        near = np.exp(-_DIAGONAL_PULL * np.abs(places[0][:, None] - places[1][None]))
        near *= (1 - _UNALIGNED_SHARE) / near.sum(1, keepdims=True).clip(min=1e-9)
        priors.append(np.hstack([np.full((len(words), 1), _UNALIGNED_SHARE), near]).ravel())
    widths = [len(options) for words, options in zip(sources, choices, strict=True) for _ in words]
    word_of_cell = np.repeat(np.arange(len(widths)), widths)
    word_pairs, pair_of_cell = np.unique(np.concatenate(cells), return_inverse=True)
    prior = posterior = np.concatenate(priors)
    for _ in range(_ITERATIONS):
        counts = np.bincount(pair_of_cell, posterior)
        # Added counts keep a rare target word from collecting every word of its sentence.
        posterior = prior * (counts / (np.bincount(word_pairs >> 32, counts)[word_pairs >> 32] + 1))[pair_of_cell]
        posterior = posterior / np.bincount(word_of_cell, posterior)[word_of_cell]
    blocks = np.split(posterior, np.cumsum([len(cell) for cell in cells])[:-1])
    pairs = zip(blocks, choices, strict=True)
    return [[options[best] for best in block.reshape(-1, len(options)).argmax(1)] for block, options in pairs]
