"""Write one HTML page on a set of runs: scores, curves, and documents side by side."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.shared_flags import add_decoding_flags, add_dev_bleu_flags, keywords_for


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run_dirs", nargs="+", metavar="RUN_DIR", help="a --save-dir; the first is the baseline")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the HTML page")
    parser.add_argument("--data", nargs="+", metavar="DIR", help="folders with the test sets (default: the runs')")
    parser.add_argument("--documents", type=int, default=3, metavar="N", help="to show (default: %(default)s)")
    parser.add_argument("--plots", metavar="DIR", help="also save each plot here")
    parser.add_argument("--plot-format", choices=["pdf", "png"], default="pdf")
    parser.add_argument("--no-decode", dest="decode", action="store_false", help="use only translations that exist")
    add_dev_bleu_flags(parser)
    add_decoding_flags(parser)


def run(args: Namespace) -> None:
    from fairseq_docnmt.reporting.report import report

    report(args.run_dirs, args.output, **keywords_for(report, args))
