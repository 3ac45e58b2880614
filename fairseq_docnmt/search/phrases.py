"""Which tokens follow a hypothesis's last few, in the translations of a sentence's matches."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from fairseq_docnmt.data.examples import Match, Tokens
from fairseq_docnmt.data.languages import EOS, UNK

ORDER, OFFERED = 3, 6
"""So many tokens before a place are compared, and so many tokens are offered for it."""
SIGNS = ORDER + 1
_SMOOTHING = 0.05
"""A run that only weak matches have gets a small share, even if they all agree."""
Offer = tuple[list[int], list[list[float]]]


class Phrases:
    """A small language model of one sentence's matches. It costs no reading, so it takes in many."""

    def __init__(self, matches: Sequence[Match]) -> None:
        self._places: dict[int, list[tuple[list[int], int, float]]] = defaultdict(list)
        """For each token, the translations that hold it, each with the place after it and its weight."""
        for match in matches:
            tokens, weight = [*[EOS] * ORDER, *match.target.tolist()], match.coverage**2
            for place in range(ORDER, len(tokens)):
                if tokens[place] != UNK:
                    self._places[tokens[place - 1]].append((tokens, place, weight))
        self._offers: dict[Tokens, Offer] = {}

    def after(self, written: Tokens) -> Offer:
        """Return `OFFERED` tokens, filled up with UNK, and for each its share at every order and its support."""
        if written not in self._offers:
            self._offers[written] = self._offer((*[EOS] * ORDER, *written)[-ORDER:])
        return self._offers[written]

    def _offer(self, written: Tokens) -> Offer:
        by_order = [Counter[int]() for _ in range(ORDER)]
        for tokens, place, weight in self._places.get(written[-1], ()):
            for order, weights in enumerate(by_order, 1):
                if tokens[place - order] != written[-order]:
                    break
                weights[tokens[place]] += weight  # type: ignore[assignment]
        totals = [weights.total() + _SMOOTHING for weights in by_order]
        shares = {
            token: [each[token] / total for each, total in zip(by_order, totals, strict=True)] for token in by_order[0]
        }
        offered = sorted(shares, key=lambda token: -sum(shares[token]))[:OFFERED]
        signs = [[*shares[token], math.log1p(10 * by_order[0][token])] for token in offered]
        missing = OFFERED - len(offered)
        return [*offered, *[UNK] * missing], [*signs, *[[0.0] * SIGNS] * missing]
