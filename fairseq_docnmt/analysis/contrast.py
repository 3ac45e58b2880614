"""Whether a model prefers the correct translation to ones that are wrong only in context."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_docnmt.checkpoints.checkpoint import Source
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.suites import Item, Sentences, read_suite
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.contrastive import Accuracy, accuracy_by, mcnemar
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.translator import translate_to_measure

_Query = tuple[Sentences, Sentences]
"""A source and a target sentence, each after as much of its context as the model reads."""
_CATEGORIES_NAMED = 12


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
    context_window: int | None = None,
    against_window: int | None = None,
    category: str | None = None,
) -> Contrast:
    """A model, or an ensemble as `A.pt:B.pt`, is right if the correct translation has the highest log-probability.
    A tie is wrong. `against` takes `context_window` too, unless it is given its own."""
    if against is None and against_window is not None:
        raise UserError("--against-window is the second model's window. Name that model, which may be the first again.")
    entries = [(model, context_window)]
    entries += [] if against is None else [(against, context_window if against_window is None else against_window)]
    ensembles = [Ensemble.load(path, data=data, cpu=cpu, context_window=window) for path, window in entries]
    results, outcomes = [], []
    for (path, window), ensemble in zip(entries, ensembles, strict=True):
        items = _in_category(read_suite(suite, ensemble.languages.source.language, context_files), category)
        if ensemble.context.depth and not any(len(item.source) > 1 or len(item.translations[0]) > 1 for item in items):
            raise UserError(f"{path} reads context, but {suite} has none. Add --context SOURCE_FILE TARGET_FILE.")
        outcomes.append(judge(ensemble, _with_own_context(ensemble, items)))
        groups = {f"by_{field}": accuracy_by(field, items, outcomes[-1]) for field in ("suite", "category", "distance")}
        groups["by_category"] |= accuracy_by("evidence", items, outcomes[-1])
        name = f"{path}, window {window}" if against_window is not None and window is not None else str(path)
        results.append(Contrast(**vars(Accuracy.of(outcomes[-1])), model=name, **groups))  # type: ignore[arg-type]
    return results[0] if against is None else replace(results[0], against=results[1], p_value=mcnemar(*outcomes))


def _in_category(items: list[Item], category: str | None) -> list[Item]:
    chosen = [item for item in items if category is None or category in (item.category, item.evidence)]
    if not chosen:
        counts = Counter(name for item in items for name in (item.category, item.evidence) if name)
        known = ", ".join(name for name, _ in counts.most_common(_CATEGORIES_NAMED)) or "none"
        raise UserError(f"The suite has no category {category!r}. Its commonest are: {known}.")
    return chosen


def _with_own_context(ensemble: Ensemble, items: list[Item]) -> list[Item]:
    """Where the suite asks for it, or a window would otherwise stay empty, the model translates the source context."""
    lacking = [item for item in items if len(item.source) > 1 and len(item.translations[0]) == 1]
    lacking = [item for item in lacking if item.wants_own_context or ensemble.context.window]
    if not (lacking and ensemble.context.output_depth):
        return items
    rows = [Row((normalize(line),), index == 0) for item in lacking for index, line in enumerate(item.source[:-1])]
    lines, completed = iter(translate_to_measure(ensemble, DecodingOptions(beam=4), rows)), {}
    for item in lacking:
        context = [next(lines) for _ in item.source[:-1]]
        completed[item] = replace(item, translations=tuple((*context, *each) for each in item.translations))
    return [completed.get(item, item) for item in items]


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
    scores = {}
    for query, example, log_probs in zip(distinct, examples, ensemble.log_probs(examples), strict=True):
        scores[query] = by_ids.setdefault(_identity(example), log_probs.sum().item())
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
