"""The generator that the task hands to fairseq-generate and to validation: the loop, on token ids alone."""

import logging
from collections.abc import Sequence
from typing import Any

from fairseq_docnmt.data.batches import Sample
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.search.batch import examples_in
from fairseq_docnmt.search.flow import Hypothesis
from fairseq_docnmt.search.members import hypothesis
from fairseq_docnmt.search.search import Search
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Context, Sentence, Wording
from fairseq_docnmt.translation.history import History
from fairseq_docnmt.translation.loop import Loop
from fairseq_docnmt.translation.token_recall import TokenRecall

logger = logging.getLogger(__name__)


class DocumentGenerator(Search):
    """Earlier output is the model's own, unless `reference_context` asks for what the examples carry."""

    def __init__(self, *args: Any, reference_context: bool = False, **options: Any) -> None:
        super().__init__(*args, **options)
        self.reads_own_output = bool(self.context.output_depth) and not reference_context
        self.reports_cuts = False
        """Whether to warn of each output that reaches its limit. Early in training, most do."""
        self.recall: TokenRecall | None = None
        self._waiting: dict[int, list[Candidate]] = {}
        """The translated sentences whose batches are still to come."""
        self._waiting_for: object = None

    def generate(self, models: Sequence[Model], sample: Sample, **constraints: object) -> list[list[Hypothesis]]:
        examples = examples_in(sample, self.members)
        if any(value is not None for value in constraints.values()):
            if self.reads_own_output:
                raise UserError("--prefix-size and --constraints do not work with a model's own output. Drop them.")
            if self.recall:
                raise UserError("--prefix-size and --constraints do not work with --memory. Drop them.")
            if self.prune:
                raise UserError("--prefix-size and --constraints do not work with --prune. Drop them.")
            return self.decode_like_fairseq(examples, **constraints)
        if self.reads_own_output:
            found = self._from_whole_documents(DocumentDataset.by_key[sample["dataset"]], examples)
        else:
            found = self._from_own_context(DocumentDataset.by_key.get(sample.get("dataset", "")), examples)
        for best, *_ in found:
            for finding in best.findings:
                if finding.code == "long-output":
                    logger.warning(f"sentence {best.sentence.position} {finding.message}")
                elif finding.code == "cut-short" and self.reports_cuts:
                    logger.warning(f"sentence {best.sentence.position}: {finding.message}")
        return [[hypothesis(each.tokens, each.log_probs, each.score) for each in candidates] for candidates in found]

    def decode_all(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """Keep the batch that fairseq has made, except where whole documents are translated."""
        return super().decode_all(examples) if self.reads_own_output or not examples else self.decode(examples)

    def _from_own_context(self, dataset: DocumentDataset | None, examples: Sequence[Example]) -> list[list[Candidate]]:
        sentences = [self._sentence(0, example, dataset) for example in examples]
        pairs = zip(sentences, examples, strict=True)
        attempts = [_first_attempt(sentence, example) for sentence, example in pairs if not sentence.is_recalled]
        return self._with_recalled(sentences, Loop(self).settle(attempts))

    def _from_whole_documents(self, dataset: DocumentDataset, examples: Sequence[Example]) -> list[list[Candidate]]:
        """Answer any batch of a dataset, by translating the whole documents that hold its sentences."""
        state = (dataset.key, self._checksum())
        if self._waiting_for != state:
            self._waiting, self._waiting_for = {}, state
        indices = {example.index for example in examples}
        sentences = []
        for example in dataset.documents_of(list(indices - self._waiting.keys())):
            sentences.append(self._sentence(example.index - dataset.before[example.index], example, dataset))
        history = History(self.context)
        history.add_sources(sentences)
        sentences = [sentence for sentence in sentences if len(sentence.wording.ids) <= self.max_source]
        for sentence in sentences:
            if self.recall and sentence.is_recalled:
                history.add_output(sentence, self.recall.as_context(sentence))
        decoded = Loop(self).run([sentence for sentence in sentences if not sentence.is_recalled], history)
        for sentence, candidates in zip(sentences, self._with_recalled(sentences, decoded), strict=True):
            self._waiting[sentence.position] = candidates
        found = {index: self._waiting.pop(index) for index in indices}
        return [found[example.index] for example in examples]

    def _sentence(self, document: int, example: Example, dataset: DocumentDataset | None) -> Sentence:
        sentence = Sentence(document, example.index, Wording(example.source))
        return self.recall.consulted(sentence, example, dataset) if self.recall else sentence

    def _with_recalled(self, sentences: Sequence[Sentence], decoded: list[list[Candidate]]) -> list[list[Candidate]]:
        """Put the exact matches in their places among the sentences that were decoded."""
        rest = iter(decoded)
        return [
            [self.recall.as_candidate(each)] if self.recall and each.is_recalled else next(rest) for each in sentences
        ]

    def _checksum(self) -> list[float]:
        """Sum the trainable weights, to detect stale cached translations."""
        training = [model for model in self.members if not model._is_generation_fast]
        return [float(weight.detach().sum()) for model in training for weight in model.parameters()]


def _first_attempt(sentence: Sentence, example: Example) -> Attempt:
    context = Context(tuple(example.source_before), tuple(example.target_before), example.source_after)
    return Attempt(sentence, sentence.wording, context)
