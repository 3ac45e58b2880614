"""Choose on the dev set among runs, their parents, and ensembles of their checkpoints."""

import shlex
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.cli.shared_flags import add_decoding_flags, add_dev_bleu_flags, keywords_for
from fairseq_docnmt.evaluation.tables import Table

if TYPE_CHECKING:
    from fairseq_docnmt.analysis.selection import Selection


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("save_dirs", nargs="+", metavar="SAVE_DIR", help="a run's folder of checkpoints, or one file")
    parser.add_argument("--data", required=True, metavar="DIR", help="the data folder with the dev set")
    parser.add_argument("--subset", default="valid", metavar="NAME", help="the dev set (default: %(default)s)")
    parser.add_argument("--max-size", type=int, default=8, metavar="N", help="most members (default: %(default)s)")
    parser.add_argument("--last", type=int, default=5, metavar="K", help="also try the last K (default: %(default)s)")
    parser.add_argument("--no-parent", action="store_true", help="leave out the models that the runs started from")
    parser.add_argument("--highest-bleu", action="store_true", help="take the leader, even if its lead is noise")
    add_dev_bleu_flags(parser)
    add_decoding_flags(parser)
    add_json_flag(parser)


def run(args: Namespace) -> None:
    from fairseq_docnmt.analysis.selection import select

    selection = select(args.save_dirs, args.data, **keywords_for(select, args))
    if args.json:
        print_json(selection)
        return
    print(_table(selection).render())
    print(f"\nBLEU: {selection.signature}")
    if len({run for trial in selection.tried for run in trial.runs}) > 1:
        print("Losses compare only within one vocabulary.")
    print(f"Chosen: {selection.bleu:.2f} BLEU. {selection.reason}")
    if selection.data != args.data:
        print(_other_vocabulary(selection, args.data))
    print(f"--path {shlex.quote(selection.path)}")


def _table(selection: "Selection") -> Table:
    from fairseq_docnmt.analysis.selection import short_name

    highest = max(trial.bleu for trial in selection.tried)
    rows = []
    for trial in selection.tried:
        members = " ".join(map(short_name, trial.checkpoints))
        verdict = "noise" if trial.is_within_noise else "real"
        gap = "leads" if trial.bleu == highest else f"{trial.bleu - highest:.2f}, {verdict}"
        mark = "chosen" if trial.is_chosen else ""
        rows.append([trial.name, " + ".join(trial.runs), members, f"{trial.loss:.4f}", trial.bleu, gap, mark])
    return Table(["tried", "run", "checkpoints", "dev loss", "dev BLEU", "gap", ""], rows)


def _other_vocabulary(selection: "Selection", data: str) -> str:
    from fairseq_docnmt.checkpoints.checkpoint import Checkpoint

    model = selection.checkpoints[0]
    start = f"Its vocabulary is not that of {data}."
    if Checkpoint(model).languages is None:
        return f"{start} Give {selection.data} to fairseq-generate, or to `docnmt translate` as --data."
    folder = selection.data or f"a folder from `docnmt prepare --like {shlex.quote(model)}`"
    return f"{start} `docnmt translate` takes it as it is; fairseq-generate needs {folder}."
