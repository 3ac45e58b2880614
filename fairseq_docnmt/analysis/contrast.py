"""Whether a model prefers the correct translation to ones that are wrong only in context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_docnmt.checkpoints.checkpoint import Source
from fairseq_docnmt.corpus.suites import Item, Sentences, read_suite
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.decoding.ensemble import Ensemble
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.contrastive import Accuracy, accuracy_by, mcnemar

_Query = tuple[Sentences, Sentences]
"""A source and a target sentence, each after as much of its context as the model reads."""


@dataclass(frozen=True)
class Contrast(Accuracy):
    model: str
    by_suite: dict[str, Accuracy]
    by_category: dict[str, Accuracy]
    by_distance: dict[str, Accuracy]
    against: "Contrast | None" = None
    p_value: float | None = None
    """McNemar's, of the difference from `against`."""


def contrast(
    model: Source,
    suite: str | Path,
    *,
    against: Source | None = None,
    context_files: tuple[str, str] | None = None,
    data: str | Path | None = None,
    cpu: bool = False,
) -> Contrast:
    """A model, or an ensemble as `A.pt:B.pt`, is right if the correct translation has the highest log-probability.
    A tie is wrong."""
    results, outcomes = [], []
    for path in [model] if against is None else [model, against]:
        ensemble = Ensemble.load(path, data=data, cpu=cpu)
        items = read_suite(suite, ensemble.languages.source.language, context_files)
        if ensemble.depth and not any(len(item.source) > 1 or len(item.translations[0]) > 1 for item in items):
            raise UserError(f"{path} reads context, but {suite} has none. Add --context SOURCE_FILE TARGET_FILE.")
        outcomes.append(judge(ensemble, items))
        groups = {f"by_{field}": accuracy_by(field, items, outcomes[-1]) for field in ("suite", "category", "distance")}
        results.append(Contrast(**vars(Accuracy.of(outcomes[-1])), model=str(path), **groups))  # type: ignore[arg-type]
    return results[0] if against is None else replace(results[0], against=results[1], p_value=mcnemar(*outcomes))


def judge(ensemble: Ensemble, items: Sequence[Item]) -> list[bool]:
    # What looks the same to the model is scored once, so that rounding can never break a tie.
    queries = [[_queries(ensemble, item, translation) for translation in item.translations] for item in items]
    distinct = list(dict.fromkeys(query for item in queries for translation in item for query in translation))
    examples = []
    for source, target in distinct:
        *source_before, source_ids = ensemble.languages.source.encode(source)
        *target_before, target_ids = ensemble.languages.output.encode(target)
        examples.append(Example(source_ids, target_ids, source_before, None, target_before))
    by_ids: dict[str, float] = {}
    scores = {
        query: by_ids.setdefault(_identity(example), log_probs.sum().item())
        for query, example, log_probs in zip(distinct, examples, ensemble.log_probs(examples), strict=True)
    }
    totals = [[sum(scores[query] for query in translation) for translation in item] for item in queries]
    return [correct > max(others) for correct, *others in totals]


def _identity(example: Example) -> str:
    """A key that is equal for examples with the same ids, as when different words are all unknown."""
    sides = ([*example.source_before, example.source], [*example.target_before, example.target])
    return str([[ids.tolist() for ids in side if ids is not None] for side in sides])


def _queries(ensemble: Ensemble, item: Item, translation: Sentences) -> list[_Query]:
    """The current sentence and, where the translations already differ in their context, those sentences too."""
    source_depth, target_depth = ensemble.context.source_depth, ensemble.context.output_depth
    ends = [(len(item.source), len(translation))]
    if all(len(other) == len(item.source) for other in item.translations):
        ends += [(end, end) for end in range(1, len(item.source)) if len({t[:end] for t in item.translations}) > 1]
    return [(item.source[:s][-source_depth - 1 :], translation[:t][-target_depth - 1 :]) for s, t in ends]
