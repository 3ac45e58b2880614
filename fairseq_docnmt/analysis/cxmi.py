"""How much a model uses its context: conditional cross-mutual information (Fernandes et al. 2021)."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np
import torch

from fairseq_docnmt.analysis.changes import ChangedTranslation, changed_translations, previous_source
from fairseq_docnmt.analysis.dev_set import DevSet
from fairseq_docnmt.checkpoints.checkpoint import Source
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import Side
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.options import DecodingOptions


@dataclass(frozen=True)
class WordGain:
    word: str
    count: int
    gain: float
    """In nats, over all its occurrences."""


@dataclass(frozen=True)
class SentenceGain:
    line: int
    gain: float
    previous: str
    source: str
    reference: str


@dataclass(frozen=True)
class ContextUsage:
    """Each CXMI is the gain in the reference's log-probability over having no context, in nats a target token."""

    cxmi: float
    cxmi_source: float | None
    """With the source context alone. None for a window, which takes both sides or neither."""
    cxmi_target: float | None
    cxmi_control: float | None
    """With all context, but from another document. None if there is only one."""
    cxmi_source_control: float | None
    cxmi_target_control: float | None
    tokens: int
    words: list[WordGain]
    sentences: list[SentenceGain]
    changed: int | None = None
    """How many translations differ from those of the sentences alone. None if nothing was decoded."""
    changes: list[ChangedTranslation] = field(default_factory=list)
    """Those of them whose reference gains most."""


def context_usage(
    model: Source,
    data: str | Path,
    *,
    subset: str = "valid",
    top: int = 10,
    cpu: bool = False,
    options: DecodingOptions | None = None,
    decode: bool = True,
) -> ContextUsage:
    """`options` give any context window, and the search with which `decode` finds the translations that change."""
    ensemble = Ensemble.load(model, data=data, cpu=cpu, context_window=options.context_window if options else None)
    dev = DevSet.load(data, subset, ensemble.languages, max(ensemble.context.depth, 1))
    if ensemble.context.depth and not dev.has_boundaries:
        raise UserError(
            f"{subset} in {data} has no document boundaries. Prepare it with blank lines or a .docids file."
        )
    examples = list(filter(ensemble.takes, dev.examples))
    reads_source, reads_target = ensemble.context.reads_source, ensemble.context.output_depth > 0
    without = ensemble.log_probs([example.alone() for example in examples])

    def gains_from(donors: list[Example]) -> Callable[[bool, bool], list[torch.Tensor]]:
        known = {(False, False): without}

        def gains(source: bool, target: bool) -> list[torch.Tensor]:
            key = source and reads_source, target and reads_target
            if key not in known:
                pairs = zip(examples, donors, strict=True)
                known[key] = ensemble.log_probs([_with_context(*pair, *key) for pair in pairs])
            return [seeing - blind for seeing, blind in zip(known[key], without, strict=True)]

        return gains

    def three_means(gains: Callable[[bool, bool], list[torch.Tensor]]) -> list[float | None]:
        if ensemble.context.window:  # It takes both sides or neither.
            return [torch.cat(gains(True, True)).double().mean().item(), None, None]
        return [torch.cat(gains(*key)).double().mean().item() for key in ((True, True), (True, False), (False, True))]

    own, strangers = gains_from(examples), _from_other_documents(examples)
    control = three_means(gains_from(strangers)) if strangers else [None] * 3
    by_token = own(True, True)
    gain_of = {example.index: gain.sum().item() for example, gain in zip(examples, by_token, strict=True)}
    best = sorted(((gain, index) for index, gain in gain_of.items()), reverse=True)[:top]
    sentences = []
    for gain, index in best:
        if gain > 0:
            source, reference = dev.rows[index].texts[:2]
            sentences.append(SentenceGain(index + 1, gain, previous_source(dev.rows, index), source, reference))
    words = _word_gains(ensemble.languages.output, examples, by_token)[:top]
    usage = ContextUsage(*three_means(own), *control, sum(map(len, by_token)), words, sentences)  # type: ignore[call-arg, arg-type]
    if not decode:
        return usage
    changes = changed_translations(ensemble, options, dev.rows) if ensemble.context.depth else []
    changes.sort(key=lambda change: -gain_of.get(change.line - 1, 0.0))
    return replace(usage, changed=len(changes), changes=changes[:top])


def _with_context(example: Example, donor: Example, source: bool, target: bool) -> Example:
    """The example with the donor's context in place of its own, cut to the same number of sentences."""
    count, result = len(example.source_before), example.alone()
    if source:
        after: np.ndarray | None = donor.source if donor.source_after is None else donor.source_after
        after = None if example.source_after is None else after
        result = replace(result, source_before=donor.source_before[-count:] if count else [], source_after=after)
    return replace(result, target_before=donor.target_before[-count:]) if target and count else result


def _from_other_documents(examples: list[Example]) -> list[Example]:
    """For each example, one of another document; none if that cannot be done."""
    numbers = list(accumulate(not example.source_before for example in examples))
    donors = [(number, example) for number, example in zip(numbers, examples, strict=True) if example.source_before]
    if len({number for number, _ in donors}) < 2:
        return []
    rng, chosen = random.Random(0), []
    for number, group in groupby(numbers):
        chosen += rng.choices([example for other, example in donors if other != number], k=len(list(group)))
    return chosen


def _word_gains(side: Side, examples: list[Example], gains: list[torch.Tensor]) -> list[WordGain]:
    totals: dict[str, list[float]] = {}
    pipeline = side.text_pipeline
    for example, by_token in zip(examples, gains, strict=True):
        tokens = [side.dictionary[index] for index in ([] if example.target is None else example.target[:-1])]
        is_between_words = pipeline.subwords.is_between_words
        starts = [at for at, token in enumerate(tokens) if at == 0 or is_between_words(tokens[at - 1], token)]
        for start, end in zip(starts, [*starts[1:], len(tokens)], strict=False):
            word = pipeline.decode(tokens[start:end], keep_tokenized=True)
            totals.setdefault(word, []).append(by_token[start:end].sum().item())
    words = (WordGain(word, len(values), sum(values)) for word, values in totals.items() if sum(values) > 0)
    return sorted(words, key=lambda word: -word.gain)
