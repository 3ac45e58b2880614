"""Translating a sentence in pieces, where the model would stop writing before its end."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from fairseq.data import Dictionary

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.search.members import Hypothesis, hypothesis
from fairseq_docnmt.text.bpe import CONTINUES
from fairseq_docnmt.text.sentencepieces import WORD_START

Found = list[list[Hypothesis]]
_SURELY_TOO_LONG = 0.75
"""Of the longest output. Translations outgrow their source, and a model near its limit also drops whole clauses."""
_COSTS = {**dict.fromkeys(".!?…", 0.0), **dict.fromkeys(";:", 0.1), **dict.fromkeys(",)", 0.3)}
_BETWEEN_WORDS, _INSIDE_A_WORD = 0.7, 2.0
"""The cost of a cut, to which its distance from the middle is added, as a share of the length."""


class Pieces:
    def __init__(
        self, decode: Callable[[Sequence[Example]], Found], room: Callable[[Example], int], source: Dictionary
    ) -> None:
        """`room` gives the number of tokens that the model can write for an example."""
        self._decode, self._room, self._source = decode, room, source

    def decode(self, examples: Sequence[Example]) -> Found:
        """Each sentence whole if it fits, and otherwise half by half."""
        tried = [place for place, example in enumerate(examples) if not self._is_surely_too_long(example)]
        found = dict(zip(tried, self._decode([examples[place] for place in tried]) if tried else [], strict=True))
        unfinished = [
            place
            for place, example in enumerate(examples)
            if place not in found or (len(found[place][0]["tokens"]) >= self._room(example) and self._may_fit(example))
        ]
        if unfinished:
            found.update(zip(unfinished, self._in_halves([examples[place] for place in unfinished]), strict=True))
        return [found[place] for place in range(len(examples))]

    def _is_surely_too_long(self, example: Example) -> bool:
        return len(example.source) > max(2, _SURELY_TOO_LONG * self._room(example.alone()))

    def _may_fit(self, example: Example) -> bool:
        """A short sentence that fills the room has gone into a loop, which halving would only multiply."""
        return len(example.source) > max(2, self._room(example) // 4)

    def _in_halves(self, examples: Sequence[Example]) -> Found:
        halves = [self._halves(example.source) for example in examples]
        firsts = [
            replace(e, source=first, source_after=rest) for e, (first, rest) in zip(examples, halves, strict=True)
        ]
        begun = self.decode(firsts)
        seconds = [
            replace(
                example,
                source=rest,
                source_before=[*example.source_before, first],
                target_before=[*example.target_before, start[0]["tokens"].cpu().numpy()],
            )
            for example, (first, rest), start in zip(examples, halves, begun, strict=True)
        ]
        return [list(map(_joined, starts, ends)) for starts, ends in zip(begun, self.decode(seconds), strict=True)]

    def _halves(self, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tokens = [self._source[index] for index in source[:-1]]
        marks_starts = any(token.startswith(WORD_START) for token in tokens)

        def cost(cut: int) -> float:
            before, after = tokens[cut - 1], tokens[cut]
            is_between_words = after.startswith(WORD_START) if marks_starts else not before.endswith(CONTINUES)
            kind = _COSTS.get(before[-1], _BETWEEN_WORDS) if is_between_words else _INSIDE_A_WORD
            goes_on = before.endswith(".") and "".join(tokens[cut : cut + 2]).lstrip(WORD_START)[:1].islower()
            return max(kind, _BETWEEN_WORDS * goes_on) + abs(cut / len(tokens) - 0.5)

        cut = min(range(1, len(tokens)), key=cost)
        return np.append(source[:cut], EOS), source[cut:]


def _joined(first: Hypothesis, second: Hypothesis) -> Hypothesis:
    tokens = torch.cat([first["tokens"][:-1], second["tokens"]])
    scores = torch.cat([first["positional_scores"][:-1], second["positional_scores"]])
    whole = hypothesis(tokens, scores, scores.mean())
    whole["is_cut"] = first["is_cut"] or second["is_cut"]
    whole["pieces"] = first.get("pieces", 1) + second.get("pieces", 1)
    return whole
