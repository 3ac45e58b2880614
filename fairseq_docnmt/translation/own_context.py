"""Translating a document whose sentences read earlier output, many sentences at a time.

A sentence may go ahead on a draft of what precedes it. If that output then changes, the sentence is stale, and is
translated again. So the result is that of one sentence after another.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count, groupby

import numpy as np

from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Context, Sentence
from fairseq_docnmt.translation.history import History
from fairseq_docnmt.translation.rounds import Work, finish

_SHORTEST_STRETCH, _STRETCHES_A_ROUND = 8, 10
"""Each further sentence of the stretches has a fixed cost, about that of starting so many more stretches on drafts."""
_HOPEFUL_PASSES = 4
"""After these, a document's stale sentences are taken one after another, so that no change costs more passes."""


class OwnContext:
    """The translation of some sentences, in the order of their documents. `settle` takes one through the loop."""

    def __init__(
        self,
        sentences: Sequence[Sentence],
        history: History,
        decoder: Decoder,
        settle: Callable[[Attempt], Work[list[Candidate]]],
    ) -> None:
        self._sentences, self._history, self._decoder, self._settle = sentences, history, decoder, settle
        self._documents = [list(own) for _, own in groupby(sentences, lambda sentence: sentence.document)]
        self._found: dict[Sentence, list[Candidate]] = {}
        self._read: dict[Sentence, Context] = {}
        """The context with which each sentence was last translated."""

    def run(self) -> list[list[Candidate]]:
        if self._decoder.can_consult_window:
            self._consulting()
        else:
            self._in_stretches()
        return [self._found[sentence] for sentence in self._sentences]

    def _consulting(self) -> None:
        """Translate each sentence alone, and search again only where its window would change a word."""
        self._finish(map(self._draft, self._sentences))
        drafts = dict(self._found)
        for passes in count():
            stale = [list(filter(self._is_stale, document)) for document in self._documents]
            chosen = [sentence for own in stale for sentence in (own if passes < _HOPEFUL_PASSES else own[:1])]
            if not chosen:
                return
            contexts = {sentence: self._history.context_for(sentence) for sentence in chosen}
            placed = {sentence: _placed_in(drafts[sentence], contexts[sentence]) for sentence in chosen}
            leaders = [placed[sentence][0] for sentence in chosen if contexts[sentence].targets]
            swayed = self._swayed(leaders)
            for sentence in (sentence for sentence in chosen if sentence not in swayed):
                self._keep(sentence, contexts[sentence], placed[sentence])
            self._finish(self._translate(each, contexts[each]) for each in chosen if each in swayed)

    def _swayed(self, leaders: Sequence[Candidate]) -> set[Sentence]:
        known = [(each, each.rivals) for each in leaders if each.rivals and not each.sentence.voters]
        examples = [replace(each.attempt.example, target=each.tokens.numpy()) for each, _ in known]
        verdicts = self._decoder.window_sways(examples, [rivals for _, rivals in known])
        standing = {each.sentence for (each, _), is_swayed in zip(known, verdicts, strict=True) if not is_swayed}
        return {each.sentence for each in leaders} - standing

    def _in_stretches(self) -> None:
        """Cut long documents into stretches, which advance side by side."""
        longest = max(_SHORTEST_STRETCH, math.isqrt(len(self._sentences) // _STRETCHES_A_ROUND))
        stretches = []
        for document in self._documents:
            length = math.ceil(len(document) / max(1, len(document) // longest))
            stretches += [(document, start, start + length) for start in range(0, len(document), length)]
        depth = self._decoder.context.output_depth
        before = (each for document, start, _ in stretches for each in document[max(0, start - depth) : start])
        self._finish(map(self._draft, dict.fromkeys(before)))
        runs = [document[start:end] for document, start, end in stretches]
        for passes in count(1):
            if not any(map(self._is_stale, self._sentences)):
                return
            self._finish(map(self._mend, runs if passes < _HOPEFUL_PASSES else self._documents))

    def _finish(self, works: Iterable[Work[None]]) -> None:
        finish(works, self._decoder)

    def _mend(self, run: Sequence[Sentence]) -> Work[None]:
        for sentence in run:
            if self._is_stale(sentence):
                yield from self._translate(sentence, self._history.context_for(sentence))

    def _draft(self, sentence: Sentence) -> Work[None]:
        return self._translate(sentence, replace(self._history.context_for(sentence), targets=()))

    def _translate(self, sentence: Sentence, context: Context) -> Work[None]:
        self._keep(sentence, context, (yield from self._settle(Attempt(sentence, sentence.wording, context))))

    def _keep(self, sentence: Sentence, context: Context, candidates: list[Candidate]) -> None:
        self._found[sentence], self._read[sentence] = candidates, context
        self._history.add_output(sentence, candidates[0].tokens.cpu().numpy())

    def _is_stale(self, sentence: Sentence) -> bool:
        if sentence not in self._read:
            return True
        read, now = self._read[sentence].targets, self._history.context_for(sentence).targets
        return len(read) != len(now) or not all(map(np.array_equal, read, now))


def _placed_in(candidates: Sequence[Candidate], context: Context) -> list[Candidate]:
    return [replace(each, attempt=replace(each.attempt, context=context)) for each in candidates]
