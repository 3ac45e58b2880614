"""A memory for fairseq's commands, whose sentences come and go as token ids."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import EOS, Languages
from fairseq_docnmt.memory.index import Neighbours
from fairseq_docnmt.memory.keys import digest, key_of
from fairseq_docnmt.memory.memory import Memory
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.passage import PassageBuilder
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Context, Sentence
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.recall import Recall


class TokenRecall:
    """Looks a sentence up by its raw text, where a folder or the user has given that, and otherwise by its tokens'."""

    def __init__(
        self,
        models: Sequence[Model],
        languages: Languages,
        names: Sequence[str],
        rows_of: Callable[[DocumentDataset], list[Row]],
    ) -> None:
        self._printed, self._rows_of = languages.output, rows_of
        # The dictionary that prints gains symbols, for which the models have no rows.
        self._source, self._target = languages.source, copy.deepcopy(languages.output)
        memory = Memory(models, self._source, self._target, bare=True).load(names)
        self._recall = Recall(memory, Handling(self._source, self._target, bare=True))
        self._rows: dict[str, list[Row]] = {}
        self._typed: dict[tuple[int, ...], str] = {}

    def expect(self, lines: Sequence[str], sources: Sequence[torch.Tensor]) -> None:
        """Take note of the lines that fairseq-interactive has just read."""
        self._typed = {tuple(ids.tolist()): line for line, ids in zip(lines, sources, strict=True)}

    def consulted(self, sentence: Sentence, example: Example, dataset: DocumentDataset | None) -> Sentence:
        if dataset is None:
            ids = example.source.tolist()
            text, neighbours = self._typed.get(tuple(ids)) or self._source.decode(ids), Neighbours()
        else:
            if dataset.key not in self._rows:
                self._rows[dataset.key] = self._rows_of(dataset)
            rows, index = self._rows[dataset.key], example.index
            before = rows[index - 1 : index] if dataset.before[index] else []
            after = rows[index + 1 : index + 2] if dataset.after[index] else []
            text = rows[index].texts[0]
            neighbours = Neighbours(*([digest(key_of(row.texts[0])) for row in side] for side in (before, after)))
        passage = PassageBuilder(0).add_text(normalize(text)).build()
        return self._recall.with_match(passage, replace(sentence, span=(0, len(passage.text))), neighbours)[1]

    def as_context(self, sentence: Sentence) -> np.ndarray:
        assert sentence.recalled and sentence.recalled.text is not None
        return self._target.encode([sentence.recalled.text])[0]

    def as_candidate(self, sentence: Sentence) -> Candidate:
        """Spell an exact match for printing, even where it has characters that the models lack."""
        assert sentence.recalled and sentence.recalled.text is not None
        (pieces,), dictionary = self._printed.text_pipeline.encode([sentence.recalled.text]), self._printed.dictionary
        tokens = torch.tensor([*(dictionary.add_symbol(piece, n=0) for piece in pieces), EOS])
        certain = torch.zeros(len(tokens))
        return Candidate(Attempt(sentence, sentence.wording, Context()), 0, tokens, certain, certain.sum())
