"""Systems by test sets, with the average and significance marks, like Table 1 of Zhang et al. (2020)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from typing_extensions import Unpack

from fairseq_docnmt.corpus.prefix import with_further_references
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.score_files import SystemOutput, outputs_in, score_files
from fairseq_docnmt.evaluation.scores import BleuKeywords, SystemScore
from fairseq_docnmt.evaluation.tables import Table, escaped
from fairseq_docnmt.text.lines import find_file

SET = "{set}"
_MARKS = ((0.01, "‡"), (0.05, "†"))


@dataclass(frozen=True)
class SystemRow:
    name: str
    sets: dict[str, SystemScore]
    average: float
    """The mean BLEU of the test sets; dev sets are left out."""


@dataclass(frozen=True)
class Comparison:
    systems: list[SystemRow]
    signatures: dict[str, str]
    """sacreBLEU's signature for each set."""

    def render(self, style: str = "text") -> str:
        baseline = self.systems[0].sets
        rows = []
        for system in self.systems:
            rows.append([system.name, *map(_marked, system.sets.values(), baseline.values()), system.average])
        table = Table(["system", *baseline, "average"], rows).render(style)
        first = escaped(self.systems[0].name, style)
        notes = [f"‡: better than {first} at p < 0.01; †: at p < 0.05 (paired bootstrap)."]
        notes += [f"BLEU: {signature}" for signature in dict.fromkeys(self.signatures.values())]
        if style == "latex":
            table = table.replace("‡", r"$^\ddagger$").replace("†", r"$^\dagger$")
            return "\n".join([table, *(f"% {note}" for note in notes)])
        return "\n".join([table, "", *notes])


def compare(
    systems: Sequence[tuple[str, str]],
    reference: str,
    sets: Sequence[str],
    dev_sets: Sequence[str] = (),
    **options: Unpack[BleuKeywords],
) -> Comparison:
    """Each system is a name and a path; in it and in `reference`, `{set}` stands for a set's name. The first system is
    the baseline. `options` are those of `score`."""
    names = [*dev_sets, *sets]
    for pattern in (reference, *(path for _, path in systems)):
        if SET not in pattern and len(names) > 1:
            raise UserError(f"{pattern} names the same file for every set. Put {SET} where the set's name goes.")
    by_set = {}
    labels: dict[tuple[int, str | None], str] = {}
    for name in names:
        references = with_further_references(reference.replace(SET, name))
        docids = find_file(f"{reference.replace(SET, name).rpartition('.')[0]}.docids")
        # A file may hold several systems, in another order for each set.
        outputs: dict[tuple[int, str | None], SystemOutput] = {}
        for place, (_, path) in enumerate(systems):
            outputs |= {(place, output.system): output for output in outputs_in(path.replace(SET, name))}
        labels = labels or {key: ":".join(filter(None, (systems[key[0]][0], key[1]))) for key in outputs}
        if different := labels.keys() ^ outputs.keys():
            pattern = systems[next(iter(different))[0]][1]
            raise UserError(f"{pattern} holds other systems for {name} than for {names[0]}. Each set needs the same.")
        by_set[name] = score_files([outputs[key] for key in labels], references, docids=docids, **options)
    rows = []
    for index, label in enumerate(labels.values()):
        scores = {name: by_set[name].systems[index] for name in names}
        rows.append(SystemRow(label, scores, mean(scores[name].bleu for name in sets)))
    return Comparison(rows, {name: scores.signatures["bleu"] for name, scores in by_set.items()})


def _marked(score: SystemScore, baseline: SystemScore) -> str:
    is_better = score.p_value is not None and score.bleu > baseline.bleu
    mark = next((mark for level, mark in _MARKS if is_better and (score.p_value or 0) < level), "")
    return f"{score.bleu:.2f}{mark}"
