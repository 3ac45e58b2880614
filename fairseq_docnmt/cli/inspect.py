"""Show what a checkpoint or a data folder holds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.corpus.dropped import DROPPED_FILE, describe_counts
from fairseq_docnmt.evaluation.tables import Table, cell
from fairseq_docnmt.specification.model import ModelSpec
from fairseq_docnmt.text.lines import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="CHECKPOINT_OR_DIR", help="a checkpoint or a data folder")
    add_json_flag(parser)


def run(args: Namespace) -> None:
    from fairseq_docnmt.checkpoints.describe import describe

    description = describe(args.path)
    if args.json:
        print_json(description)
    else:
        print(folder_summary(description, args.path) if "splits" in description else checkpoint_summary(description))


def folder_summary(manifest: dict[str, Any], folder: str | Path) -> str:
    per_language = ("words", "tokens", "types", "unknown")
    rows = []
    for name, split in manifest["splits"].items():
        counts = [" / ".join(map(cell, split[key].values())) if key in split else None for key in per_language]
        dropped = describe_counts(split.get("dropped", {}))
        documents = split["documents"] if split["has_boundaries"] else "no boundaries"
        rows.append([name, split["sentences"], documents, *counts, dropped or 0])
    table = Table(["split", "sentences", "documents", *per_language, "dropped"], rows)
    lines = [*_language_lines(manifest), "", table.render()]
    if (listing := Path(folder, DROPPED_FILE)).is_file():
        lines += ["", f"{printable(str(listing))} lists what was dropped."]
    return "\n".join(lines)


def checkpoint_summary(description: dict[str, Any]) -> str:
    lines = [f"{description['arch']}, {description['parameters']:,} parameters", *_language_lines(description)]
    lines += ModelSpec.from_state(description["specification"]).summary()
    for member in description["lineage"][-1].get("average_of", []) if description["lineage"] else []:
        lines.append("averages {path} with weight {weight:.3g}".format(**member))
    keys = ("arch", "data", "sentences", "updates", "epochs", "seconds_per_epoch")
    stages = [[number, *map(stage.get, keys)] for number, stage in enumerate(description["lineage"], 1)]
    return "\n".join([*lines, "", Table(["stage", *(key.replace("_", " ") for key in keys)], stages).render()])


def _language_lines(description: dict[str, Any]) -> list[str]:
    lines = []
    for language, size in description["dictionary_sizes"].items():
        pipeline = description["pipeline"].get(language)
        flags = ("moses", "moses_escape", "moses_hyphens", "truecase")
        steps = [step.replace("_", " ") for step in flags if pipeline and pipeline.get(step)]
        steps += [pipeline["subword"]] if pipeline else []
        lines.append(f"{language}: a dictionary of {size:,}; pipeline: {', '.join(steps) or 'not recorded'}")
    return lines
