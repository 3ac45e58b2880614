"""Score translations: BLEU, chrF, document BLEU, and significance against the first system."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.cli.shared_flags import (
    add_bleu_flags,
    add_reference_names_flag,
)
from fairseq_docnmt.evaluation.score_files import score_files
from fairseq_docnmt.evaluation.scores import BleuKeywords
from fairseq_docnmt.evaluation.tables import Table
from fairseq_docnmt.text.lines import read_lines


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("hypotheses", nargs="+", metavar="HYP", help="a system's output; - is standard input")
    parser.add_argument("--ref", nargs="+", action="extend", required=True, metavar="REF", help="the references")
    parser.add_argument("--docids", metavar="FILE", help="one document id a line; otherwise blank lines end documents")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="for files that hold several languages")
    parser.add_argument("--source", "--src", metavar="FILE", help="the source, for term consistency and --glossary")
    parser.add_argument("--glossary", metavar="FILE", help="measure how many of its terms appear; needs --source")
    parser.add_argument("--confidence", action="store_true", help="give the 95%% interval of each BLEU")
    parser.add_argument("--terms", metavar="FILE", help="source words that count (default: all of 5 letters or more)")
    add_reference_names_flag(parser)
    add_bleu_flags(parser)
    add_json_flag(parser)


def run(args: Namespace) -> None:
    names = ("docids", "source", "target_lang", "ref_names", "glossary", "confidence", *BleuKeywords.__annotations__)
    terms = " ".join(read_lines(args.terms)).split() if args.terms else None
    scores = score_files(args.hypotheses, args.ref, terms=terms, **{name: getattr(args, name) for name in names})
    if args.json:
        print_json(scores)
        return
    rows: list[list[object]] = []
    for system in scores.systems:
        rows.append([system.name, system.bleu, system.chrf, system.d_bleu, system.p_value and f"{system.p_value:.4f}"])
    header = ["system", "BLEU", "chrF", "document BLEU", "p"]
    intervals = ["{:.2f} to {:.2f}".format(*system.bleu_interval or (0, 0)) for system in scores.systems]
    has_consistency = args.source and scores.documents is not None
    for title, is_shown, values in (
        ("BLEU's 95% interval", args.confidence, intervals),
        ("glossary %", args.glossary, [system.glossary for system in scores.systems]),
        ("term consistency", has_consistency, [system.consistency for system in scores.systems]),
    ):
        if is_shown:
            header.append(title)
            rows = [[*row, value] for row, value in zip(rows, values, strict=True)]
    if has_consistency:
        rows.append(["reference", *[None] * (len(header) - 2), scores.reference_consistency])
    print(Table(header, rows).render(), end="\n\n")
    for metric, signature in scores.signatures.items():
        print(f"{metric}: {signature}")
