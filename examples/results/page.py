"""Rewrite each table of the results page, between <!-- NAME --> and <!-- end -->, from collect.py's JSON."""

import argparse
import json
import re
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from scipy.stats import ttest_ind

from fairseq_docnmt.atomic import write_text
from fairseq_docnmt.evaluation.tables import Table

Figures = dict[str, Any]

# Each row's label, and the paper's gain over its baseline: Tables 1, 3, 4, 5 and 9 of Zhang et al. (2020).
ZHANG_ROWS = {
    "baseline-step1": ("Baseline, as long as step one", None),
    "joint-step1": ("Joint training, step one", 0.63),
    "baseline": ("Baseline", None),
    "joint": ("Joint training, step two", 0.84),
    "finetune-both": ("Pre-training and fine-tuning", 0.93),
    "pretrain-joint": ("Pre-training for joint training", 1.14),
    "no-pretraining": ("No pre-training", -0.69),
    "explicit": ("Explicit context", 1.10),
    "context-attention": ("Context attention", 0.42),
    "concat": ("Concatenation", -0.66),
    "target-context": ("Source and target context", None),
    "baseline-longer": ("Baseline, longer", None),
    "joint-longer": ("Joint training, longer", 0.84),
}
SCRATCH_ROWS = {
    "baseline": ZHANG_ROWS["baseline"],
    "joint": ("Joint training", ZHANG_ROWS["joint"][1]),
    "scattered": ("Joint, with another chapter's sentences", None),
    "finetune": ZHANG_ROWS["finetune-both"],
    "pretrain-joint": ZHANG_ROWS["pretrain-joint"],
    "no-pretraining": ZHANG_ROWS["no-pretraining"],
}
# Likewise, of a single model and of an ensemble: Table 4 of Khan et al. (2018).
KHAN_ROWS = {
    "alone": ("In-domain only", (None, 0.0)),
    "merged-alone": ("Merged", (None, None)),
    "two-stages": ("Two stages", (-0.13, 0.08)),
    "shorter-chain": ("The chain before its last stage", (None, None)),
    "chain": ("Three stages", (3.73, 4.02)),
    "replay": ("Three stages, with replay", (None, None)),
}
LAST_EPOCHS = 5
PUBLIC_ROWS = {
    "imported": "Imported",
    "selected": "Selection",
    "averaged": "Tuned average with the imported model",
    "window": "Window of one sentence",
}
FORGETTING_ROWS = {
    "general": "General model",
    "replay": "Last stage with replay",
    "interpolation": "Last stage interpolated with its parent",
}


def signed(value: float | None, places: int = 2) -> str | None:
    return None if value is None else f"{value:+.{places}f}" if round(value, places) else "0"


def p_value(figures: Figures) -> str | None:
    return figures["p_value"] and f"{figures['p_value']:.3f}"


def minutes(figures: Figures) -> str:
    return f"{figures['train_seconds'] / 60:.1f}"


def public_steps(figures: Figures) -> Table:
    found, rows = figures["public"]["rows"], []
    for name, row in found.items():
        new, old = (signed(row[domain]["bleu"] - found["imported"][domain]["bleu"]) for domain in ("new", "old"))
        label = PUBLIC_ROWS.get(name, f"Adapters, stage {name.removeprefix('stage')}")
        rows.append([label, row["new"]["bleu"], new, p_value(row["new"]), row["new"]["chrf"], row["old"]["bleu"], old])
    return Table(["step", "new domain", "gain", "p", "chrF", "old domain", "change"], rows)


def public_mixes(figures: Figures) -> Table:
    mixes = figures["public"]["mixing"]["tried"]
    rows = [
        [f"{domain} domain", *(mix[key] for mix in mixes)]
        for domain, key in (("new", "tune_bleu"), ("old", "keep_bleu"))
    ]
    return Table(["dev BLEU, by the child's share", *(f"{mix['weight']:g}" for mix in mixes)], rows)


def scratch_runs(figures: Figures, row: str) -> list[Figures]:
    runs = (run for run in figures["from_scratch"].values() if run["row"] == row)
    return sorted(runs, key=lambda run: (run["setting"], run["seed"]))


def tuning_runs(figures: Figures, row: str) -> list[Figures]:
    """Those of its first seed."""
    runs = scratch_runs(figures, row)
    return [run for run in runs if run["seed"] == min(other["seed"] for other in runs)]


def chosen_runs(figures: Figures, row: str) -> list[Figures]:
    """Every seed of the setting with the lowest dev loss."""
    best = min(tuning_runs(figures, row), key=lambda run: run["dev_loss"], default=None)
    return [run for run in scratch_runs(figures, row) if best and run["setting"] == best["setting"]]


def scratch_systems(figures: Figures) -> Table:
    baseline, rows = [run["bleu"] for run in chosen_runs(figures, "baseline")], []
    for name, (label, paper) in SCRATCH_ROWS.items():
        if not (runs := chosen_runs(figures, name)):
            continue
        scores = [run["bleu"] for run in runs]
        is_compared = name != "baseline" and bool(baseline)
        gain = mean(scores) - mean(baseline) if is_compared else None
        can_test = is_compared and min(len(scores), len(baseline)) > 1
        p = f"{ttest_ind(scores, baseline, equal_var=False).pvalue:.2f}" if can_test else None
        loss, chrf = (mean(run[key] for run in runs) for key in ("dev_loss", "chrf"))
        by_seed = ", ".join(f"{score:.2f}" for score in scores)
        rows.append([label, f"{loss:.3f}", by_seed, mean(scores), signed(gain), signed(paper), p, chrf])
    return Table(["system", "dev loss", "BLEU by seed", "mean", "gain", "paper's gain", "p", "chrF"], rows)


def scratch_tuning(figures: Figures) -> Table:
    rows = []
    for name, (label, _) in SCRATCH_ROWS.items():
        for run in tuning_runs(figures, name):
            dropout, *weights = run["setting"]
            epochs = f"{run['epochs']} + {run['epochs_without_gain']}"
            rows.append([label, dropout, ", ".join(weights) or None, epochs, minutes(run), f"{run['dev_loss']:.3f}"])
    return Table(["system", "dropout", "weights", "epochs", "minutes", "dev loss"], rows)


def zhang_rows(figures: Figures) -> list[tuple[str, float | None, Figures]]:
    systems = figures["zhang"]["systems"]
    return [(label, paper, systems[name]) for name, (label, paper) in ZHANG_ROWS.items() if name in systems]


def zhang_systems(figures: Figures) -> Table:
    rows = []
    for label, paper, found in zhang_rows(figures):
        scores = [found["bleu"], signed(found["gain"]), signed(paper), p_value(found), found["chrf"], found["d_bleu"]]
        rows.append([label, found["updates"], minutes(found), f"{found['dev_loss']:.3f}", *scores])
    header = ["system", "updates", "minutes", "dev loss", "BLEU", "gain", "paper's gain", "p", "chrF", "document BLEU"]
    return Table(header, rows)


def zhang_context(figures: Figures) -> Table:
    """Only of the systems that context affects at all."""
    rows = []
    for label, _, found in zhang_rows(figures):
        values = [found["cxmi"], found["cxmi_control"]]
        if any(values):
            rows.append([label, *(signed(value, 4) for value in values)])
    return Table(["CXMI", "own document", "another document"], rows)


def zhang_seeds(figures: Figures) -> Table:
    seeds, rows = figures["zhang"]["seeds"], []
    for name, by_seed in seeds.items():
        scores = list(by_seed.values())
        rows.append([ZHANG_ROWS[name][0], *scores, mean(scores), stdev(scores) if len(scores) > 1 else None])
    return Table(["BLEU", *(f"seed {seed}" for seed in seeds["baseline"]), "mean", "standard deviation"], rows)


def zhang_tuning(figures: Figures) -> Table:
    rows = [
        [setting.replace("-", ", ", 1), *(f"{loss:.3f}" for loss in losses.values())]
        for setting, losses in figures["zhang"]["tuning"].items()
    ]
    return Table(["schedule, peak rate", "baseline", "joint training"], rows)


def zhang_combinations(figures: Figures) -> Table:
    found = figures["zhang"]["combinations"]
    on_test = [found["bleu"], signed(found["gain"]), p_value(found), found["chrf"], found["d_bleu"]]
    rows = [
        [name, bleu, *(on_test if name == found["chosen"] else [None] * len(on_test))]
        for name, bleu in sorted(found["dev_bleu"].items(), key=lambda item: item[1])
    ]
    return Table(["candidate", "dev BLEU", "BLEU", "gain", "p", "chrF", "document BLEU"], rows)


def khan_rows(figures: Figures) -> list[tuple[str, tuple[float | None, ...], Figures]]:
    systems = figures["khan"]["systems"]
    return [(label, paper, systems[name]) for name, (label, paper) in KHAN_ROWS.items() if name in systems]


def khan_systems(figures: Figures) -> Table:
    rows = []
    for label, paper, found in khan_rows(figures):
        scores = [found[kind]["bleu"] for kind in ("single", "ensemble", "average")]
        ours = [found[kind]["gain"] for kind in ("single", "ensemble")]
        gains = [" / ".join(signed(gain) or "-" for gain in pair) for pair in (ours, paper)]
        rows.append(
            [label, found["updates"], minutes(found), found["dev_bleu"], *scores, *gains, p_value(found["single"])]
        )
    header = [
        "system",
        "updates",
        "minutes",
        "dev BLEU",
        "single",
        "selected",
        "average",
        "gains",
        "paper's gains",
        "p",
    ]
    return Table(header, rows)


def khan_margins(figures: Figures) -> Table:
    """The chain's ensemble against that of each other row."""
    margins = {label: found["chain_over_it"] for label, _, found in khan_rows(figures)}
    rows = [[label, signed(it["gain"]), p_value(it)] for label, it in margins.items() if it["gain"] is not None]
    return Table(["three stages, against", "BLEU", "p"], rows)


def khan_convergence(figures: Figures) -> Table:
    rows = []
    for label, _, found in khan_rows(figures):
        losses = found["dev_losses"]
        rows.append([label, len(losses), ", ".join(f"{loss:.3f}" for loss in losses[-LAST_EPOCHS:])])
    return Table(["system", "epochs of the last stage", "dev loss, last epochs"], rows)


def khan_forgetting(figures: Figures) -> Table:
    found = figures["khan"]["forgetting"]
    rows = [
        [FORGETTING_ROWS.get(name, f"After in-domain stage {name.removeprefix('stage')}"), *by_domain.values()]
        for name, by_domain in found.items()
    ]
    return Table(["model", *found["general"]], rows)


TABLES = (
    public_steps,
    public_mixes,
    scratch_systems,
    scratch_tuning,
    zhang_systems,
    zhang_context,
    zhang_seeds,
    zhang_tuning,
    zhang_combinations,
    khan_systems,
    khan_margins,
    khan_convergence,
    khan_forgetting,
)


def rewritten(page: str, figures: Figures) -> str:
    tables = {table.__name__: table for table in TABLES}

    def fill(place: re.Match[str]) -> str:
        return f"<!-- {place[1]} -->\n\n{tables[place[1]](figures).render('markdown')}\n\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("page", type=Path)
    args = parser.parse_args()
    write_text(args.page, rewritten(args.page.read_text("utf-8"), json.loads(args.figures.read_text("utf-8"))))
