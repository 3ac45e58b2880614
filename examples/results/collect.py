"""Gather the figures of this folder's scripts into one JSON file, from which page.py writes the tables."""

import argparse
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairseq_docnmt import describe, score_files
from fairseq_docnmt.atomic import write_text
from fairseq_docnmt.corpus.prefix import with_further_references
from fairseq_docnmt.data.folder import RAW, DataFolder
from fairseq_docnmt.reporting.runs import Run
from fairseq_docnmt.text.lines import find_file

Figures = dict[str, Any]


class Scorer:
    def __init__(self, data: Path, test: str, straight_quotes: bool = False) -> None:
        self.straight_quotes = straight_quotes
        self.language = DataFolder(data).language_pair()[1]
        self.prefix = data / RAW / test

    def output(self, run: Path, label: str = "") -> Path:
        return run / ".".join(filter(None, (self.prefix.name, label, self.language)))

    def against(self, baseline: Path | None, system: Path) -> Figures:
        outputs = [baseline, system] if baseline and baseline != system else [system]
        references = with_further_references(f"{self.prefix}.{self.language}")
        docids = find_file(f"{self.prefix}.docids")
        scores = score_files(outputs, references, docids=docids, straight_quotes=self.straight_quotes)
        first, last = scores.systems[0], asdict(scores.systems[-1])
        gain = last["bleu"] - first.bleu if len(outputs) > 1 else None
        return {**{key: last[key] for key in ("bleu", "chrf", "d_bleu", "p_value")}, "gain": gain}


def cost(run: Path, work: Path) -> Figures:
    """Of all its stages but the given parent's. Monolingual stages take time, but are not updates on parallel text."""
    lineage = describe(run / "checkpoint_last.pt")["lineage"]
    stages = [stage for stage in lineage if stage["data"] and work.resolve() in Path(stage["data"]).resolve().parents]
    if not stages:  # A checkpoint keeps its data's path as it was typed.
        raise SystemExit(f"{run} has no stage with data in {work}. Collect from the folder where it was trained.")
    return {
        "updates": sum(stage["updates"] for stage in stages if not stage["arch"].startswith("skip_thought")),
        "train_seconds": round(sum(sum(stage["epoch_seconds"]) for stage in stages)),
    }


def pretraining_seconds(run: Path) -> float:
    """Up to the checkpoint that the run started from."""
    lineage = describe(run / "checkpoint_last.pt")["lineage"]
    return sum(sum(stage["epoch_seconds"]) for stage in lineage if stage["arch"].startswith("skip_thought"))


def dev_loss(run: Path) -> float:
    return Run(run, run.name).validations[-1]["target_loss"]


def dev_losses(run: Path) -> list[float]:
    """At the end of each epoch."""
    return list({found["epoch"]: found["target_loss"] for found in Run(run, run.name).validations}.values())


def read_json(path: Path) -> Any:
    return json.loads(path.read_text("utf-8"))


def public(work: Path) -> Figures:
    rows: Figures = {}
    for domain in ("new", "old"):
        for system in read_json(work / f"{domain}.json")["systems"]:
            scores = {key: system[key] for key in ("bleu", "chrf", "p_value")}
            rows.setdefault(Path(system["name"]).parent.name, {})[domain] = scores
    for name in rows:
        if name.startswith("stage"):
            rows[name] |= cost(work / name, work)
    figures: Figures = {"rows": rows}
    if "selected" in rows:
        figures["selection"] = {trial["name"]: trial["bleu"] for trial in read_json(work / "select.json")["tried"]}
    if "averaged" in rows:
        figures["mixing"] = {key: read_json(work / "average.json")[key] for key in ("best", "tried")}
    return figures


def from_scratch(work: Path, test: str) -> Figures:
    """Each run that has ended, by its folder."""
    scorer, runs = Scorer(work / "data", test), {}
    for output in sorted(work.glob(f"*/dropout-*/{test}.{scorer.language}")):
        run = output.parent
        setting, _, seed = run.name.rpartition("-seed-")
        first, last = (Run(run / stage, stage).validations for stage in ("first", "last"))
        lowest = min(first, key=lambda validation: validation["target_loss"])
        seconds = pretraining_seconds(run / "first") + first[-1]["train_seconds"] + last[-1]["train_seconds"]
        runs[f"{run.parent.name}/{run.name}"] = {
            "row": run.parent.name,
            "setting": re.findall(r"[\d.]+", setting),
            "seed": int(seed),
            "epochs": lowest["epoch"],
            "epochs_without_gain": first[-1]["epoch"] - lowest["epoch"],
            "train_seconds": round(seconds, 1),
            "dev_loss": min(validation["target_loss"] for validation in last),
            **{key: value for key, value in scorer.against(None, output).items() if key in ("bleu", "chrf")},
        }
    return runs


def zhang(work: Path, test: str) -> Figures:
    scorer, rows = Scorer(work / "data", test), work / "rows"
    seed = next(rows.glob("baseline.*/context.json")).parent.suffix
    baseline, systems = rows / f"baseline{seed}", {}
    for run in sorted(path.parent for path in rows.glob("*/context.json")):
        length = run.name.rpartition("-")[2]
        peer = rows / f"baseline-{length}" if length in ("step1", "longer") else baseline
        usage = read_json(run / "context.json")
        systems[run.stem] = {
            **cost(run, work),
            "dev_loss": dev_loss(run),
            **scorer.against(scorer.output(peer), scorer.output(run)),
            **{key: usage[key] for key in ("cxmi", "cxmi_control")},
        }
    on_dev = {
        Path(system["name"]).stem: system["bleu"] for system in read_json(work / "combinations/valid.json")["systems"]
    }
    winner = max(on_dev, key=on_dev.__getitem__)
    combined = work / "combinations" / f"{winner}.{test}.{scorer.language}"
    return {
        "systems": systems,
        "tuning": {
            folder.name.rpartition("-")[0]: {name: dev_loss(folder / name) for name in ("baseline", "joint-both")}
            for folder in sorted(work.glob(f"*-seed{seed[1:]}"))
        },
        "seeds": {
            name: {
                run.suffix[1:]: scorer.against(None, scorer.output(run))["bleu"]
                for run in sorted(rows.glob(f"{name}.*"))
            }
            for name in ("baseline", "joint")
        },
        "combinations": {"dev_bleu": on_dev, "chosen": winner, **scorer.against(scorer.output(baseline), combined)},
    }


def khan(work: Path) -> Figures:
    stages = sorted(work.glob("stage[0-9]*"), key=lambda path: int(path.name.removeprefix("stage")))
    data = work / "data" / Path(describe(stages[-1] / "checkpoint_last.pt")["lineage"][-1]["data"]).name
    # Corpora differ in their apostrophes, which would count against a row for having seen another one.
    scorer, systems = Scorer(data, "test", straight_quotes=True), {}
    runs = {name: work / name for name in ("alone", "merged-alone", "two-stages", "replay")} | {"chain": stages[-1]}
    if len(stages) > 1 and (stages[-2] / "select.valid.json").exists():
        runs["shorter-chain"] = stages[-2]
    for name, run in runs.items():
        outputs = {
            "single": scorer.output(run),
            **{label: scorer.output(run, label) for label in ("ensemble", "average")},
        }
        systems[name] = {
            **cost(run, work),
            "dev_losses": dev_losses(run),
            "dev_bleu": read_json(run / "select.valid.json")["bleu"],
            **{label: scorer.against(scorer.output(runs["alone"]), path) for label, path in outputs.items()},
            "chain_over_it": scorer.against(outputs["ensemble"], scorer.output(runs["chain"], "ensemble")),
        }
    names = [name for name in DataFolder(data).split_names() if name.startswith("domain-")]
    domains = [Scorer(data, name, straight_quotes=True) for name in names]
    return {
        "systems": systems,
        "forgetting": forgetting([work / "general", *stages, work / "replay", work / "interpolation"], domains),
    }


def forgetting(runs: Sequence[Path], domains: Sequence[Scorer]) -> Figures:
    return {
        run.name: {
            domain.prefix.name.removeprefix("domain-"): domain.against(None, domain.output(run))["bleu"]
            for domain in domains
        }
        for run in runs
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file; figures that are not gathered anew stay in it")
    parser.add_argument("--public", type=Path, metavar="WORK")
    parser.add_argument("--from-scratch", type=Path, metavar="WORK", help="its runs join those already in the file")
    parser.add_argument("--zhang", type=Path, metavar="WORK")
    parser.add_argument("--khan", type=Path, metavar="WORK")
    parser.add_argument("--test", default="test", help="which of zhang.sh's TESTS (default: %(default)s)")
    args = parser.parse_args()
    figures = read_json(args.output) if args.output.exists() else {}
    if args.public:
        figures["public"] = public(args.public)
    if args.from_scratch:
        figures["from_scratch"] = figures.get("from_scratch", {}) | from_scratch(args.from_scratch, args.test)
    if args.zhang:
        figures["zhang"] = zhang(args.zhang, args.test)
    if args.khan:
        figures["khan"] = khan(args.khan)
    rounded = json.loads(json.dumps(figures), parse_float=lambda number: round(float(number), 4))
    write_text(args.output, json.dumps(rounded, indent=1) + "\n")
