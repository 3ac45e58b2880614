#!/usr/bin/env python3
"""Print a table of docs/results.md from the folder that a script of the same name wrote."""

import argparse
import json
from pathlib import Path
from statistics import fmean

from scipy.stats import ttest_ind

from fairseq_docnmt import score_files
from fairseq_docnmt.evaluation.tables import Table
from fairseq_docnmt.text.lines import read_lines

ZHANG = {
    "baseline": ("Baseline", None),
    "joint-both": ("Joint training", "+0.84"),
    "finetune-both": ("Pre-training and fine-tuning", "+0.93"),
}
KHAN = {
    "alone": ("1. First corpus alone", "- / +0.00"),
    "stage1": ("2. General model, then the first", "-0.13 / +0.08"),
    "stage2": ("3. And then the second", "+3.73 / +4.02"),
}
PUBLIC = ("As imported", "With a memory", "Adapted", "Both")


def last_validation(run: Path) -> dict:
    return json.loads(list(read_lines(run / "validations.jsonl"))[-1])


def zhang(work: Path, output: str) -> Table:
    """Of the runs that have ended, at each size."""
    sizes = sorted({path.parent for path in work.glob("*/seed*")})
    rows = [[f"{size.name}: {label}", *row] for size in sizes for label, *row in zhangs_rows(size, output)]
    return Table(["System", "Dev loss", "BLEU by seed", "Mean", "Gain", "95% interval", "Paper's gain"], rows)


def zhangs_rows(work: Path, output: str) -> list[list]:
    rows, baseline = [], []
    for name, (label, papers_gain) in ZHANG.items():
        runs = [path.parent for path in sorted(work.glob(f"seed*/{name}/{output}"))]
        if not runs:
            continue
        scores = [score_files([run / output], [run.parent / "data/raw" / output]).systems[0].bleu for run in runs]
        gain = f"{fmean(scores) - fmean(baseline):+.2f}" if baseline else None
        interval = None
        if min(len(scores), len(baseline)) > 1:
            interval = "{:+.2f} to {:+.2f}".format(*ttest_ind(scores, baseline, equal_var=False).confidence_interval())
        loss = fmean(last_validation(run)["target_loss"] for run in runs)
        by_seed = ", ".join(f"{score:.2f}" for score in scores)
        rows.append([label, f"{loss:.3f}", by_seed, fmean(scores), gain, interval, papers_gain])
        baseline = scores if name == "baseline" else baseline
    return rows


def khan(work: Path, output: str) -> Table:
    """Each gain is over the single model of row 1."""
    rows, reference = [], min(work.glob(f"data/*/raw/{output}"))
    for name, (label, papers_gains) in KHAN.items():
        outputs = [work / "alone" / output, work / name / output, work / name / output.replace(".", ".ensemble.")]
        baseline, *own = score_files(outputs, [reference], straight_quotes=True).systems
        gains = [f"{system.bleu - baseline.bleu:+.2f}" for system in own]
        p_value = f"{own[0].p_value:.3f}"
        if name == "alone":
            gains[0] = p_value = "-"
        epochs = last_validation(work / name)["epoch"]
        rows.append([label, epochs, *(system.bleu for system in own), " / ".join(gains), p_value, papers_gains])
    return Table(["Row", "Epochs", "Single", "Ensemble", "Gains", "p", "Paper's gains"], rows)


def public(work: Path, output: str) -> Table:
    """With a pair of columns for each domain."""
    header, rows = ["System"], [[label] for label in PUBLIC]
    for path in sorted(work.glob("*/scores.json")):
        header += [path.parent.name, "p"]
        for row, system in zip(rows, json.loads(path.read_bytes())["systems"], strict=True):
            row += [system["bleu"], system["p_value"] and f"{system['p_value']:.3f}"]
    return Table(header, rows)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (zhang, khan, public)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("work", type=Path)
    parser.add_argument("-t", "--target-lang", default="fr")
    args = parser.parse_args()
    print(tables[args.table](args.work, f"test.{args.target_lang}").render("markdown"))
