"""Print BLEU of systems by test sets, with the average and significance marks."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_docnmt.cli.output import print_json
from fairseq_docnmt.cli.shared_flags import add_bleu_flags
from fairseq_docnmt.evaluation.scores import BleuKeywords
from fairseq_docnmt.evaluation.tables import STYLES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "systems", nargs="+", metavar="[NAME=]HYP", help="such as Joint=joint/{set}.fr; the first is the baseline"
    )
    parser.add_argument("--ref", required=True, metavar="REF", help="such as data/raw/{set}.fr; REF.1, REF.2 count too")
    parser.add_argument("--sets", nargs="+", default=["test"], metavar="SET", help="the test sets (default: test)")
    parser.add_argument("--dev-sets", nargs="+", default=[], metavar="SET", help="shown, but not averaged")
    add_bleu_flags(parser)
    parser.add_argument("--format", choices=[*STYLES, "json"], default="text")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="the same as --format json")


def _named(system: str, first_set: str) -> tuple[str, str]:
    """A path may hold `=` too, as in `lr=0.1/test.fr`."""
    cuts = [(system[:place], system[place + 1 :]) for place, mark in enumerate(system) if mark == "="]
    found = (cut for cut in [*cuts, (system, system)] if Path(cut[1].replace("{set}", first_set)).exists())
    return next(found, cuts[0] if cuts else (system, system))


def run(args: Namespace) -> None:
    from fairseq_docnmt.evaluation.comparison import compare

    systems = [_named(system, args.sets[0]) for system in args.systems]
    variant = {name: getattr(args, name) for name in BleuKeywords.__annotations__}
    comparison = compare(systems, args.ref, args.sets, args.dev_sets, **variant)
    if args.format == "json":
        print_json(comparison)
    else:
        print(comparison.render(args.format))
