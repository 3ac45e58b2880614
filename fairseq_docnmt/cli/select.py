"""Find the best ensemble of a run's checkpoints on the dev set."""

import shlex
from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.cli.shared_flags import add_decoding_flags, add_dev_bleu_flags, keywords_for
from fairseq_docnmt.evaluation.tables import Table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("save_dir", metavar="SAVE_DIR", help="a run's folder of checkpoints")
    parser.add_argument("--data", required=True, metavar="DIR", help="the data folder with the dev set")
    parser.add_argument("--subset", default="valid", metavar="NAME", help="the dev set (default: %(default)s)")
    parser.add_argument("--max-size", type=int, default=8, metavar="N", help="most members (default: %(default)s)")
    parser.add_argument("--last", type=int, default=5, metavar="K", help="also try the last K (default: %(default)s)")
    add_dev_bleu_flags(parser)
    add_decoding_flags(parser)
    add_json_flag(parser)


def run(args: Namespace) -> None:
    from fairseq_docnmt.analysis.selection import select, short_name

    selection = select(args.save_dir, args.data, **keywords_for(select, args))
    if args.json:
        print_json(selection)
        return
    rows = []
    for trial in selection.tried:
        members = ["•" if path in trial.checkpoints else "" for path in selection.losses]
        rows.append([trial.name, *members, f"{trial.loss:.4f}", trial.bleu])
    print(Table(["tried", *map(short_name, selection.losses), "dev loss", "dev BLEU"], rows).render())
    print(f"\nBLEU: {selection.signature}")
    print(f"Best: {selection.bleu:.2f} BLEU; the best single checkpoint has {selection.best_single_bleu:.2f}.")
    print(f"--path {shlex.quote(selection.path)}")
