"""Score translations: BLEU, chrF, document BLEU, and significance against the first system."""

from argparse import ArgumentParser, Namespace
from typing import Any

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.evaluation.bleu import VARIANTS
from fairseq_docnmt.evaluation.scores import score_files
from fairseq_docnmt.evaluation.tables import Table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("hypotheses", nargs="+", metavar="HYP", help="a system's output; - is standard input")
    parser.add_argument(
        "--ref", nargs="+", action="extend", required=True, metavar="REF", help="one or more references"
    )
    parser.add_argument("--docids", metavar="FILE", help="one document id a line; otherwise blank lines end documents")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="for files that hold several languages")
    add_reference_names_flag(parser)
    add_bleu_flags(parser)
    add_json_flag(parser)


def add_reference_names_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ref-names",
        nargs="+",
        default=[],
        metavar="NAME",
        help="which references of a file, or `all` (default: the first)",
    )


def add_bleu_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--bleu", choices=VARIANTS, default="sacrebleu", help="whose BLEU (default: %(default)s)")
    parser.add_argument("--lowercase", action="store_true", help="ignore case")
    parser.add_argument("--tokenize", metavar="NAME", help="sacreBLEU's tokeniser: 13a, intl, zh, ja-mecab, char, none")


def bleu_options(args: Namespace) -> dict[str, Any]:
    return {"bleu": args.bleu, "lowercase": args.lowercase, "tokenize": args.tokenize}


def run(args: Namespace) -> None:
    files = {name: getattr(args, name) for name in ("docids", "target_lang", "ref_names")}
    scores = score_files(args.hypotheses, args.ref, **files, **bleu_options(args))
    if args.json:
        print_json(scores)
        return
    rows = [
        [system.name, system.bleu, system.chrf, system.d_bleu, system.p_value and f"{system.p_value:.4f}"]
        for system in scores.systems
    ]
    print(Table(["system", "BLEU", "chrF", "document BLEU", "p"], rows).render(), end="\n\n")
    for metric, signature in scores.signatures.items():
        print(f"{metric}: {signature}")
