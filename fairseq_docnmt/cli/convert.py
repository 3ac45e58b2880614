"""Write test sets, translation memories, catalogues or spreadsheets as plain text with document ids."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.cli.shared_flags import add_reference_names_flag, keywords_for
from fairseq_docnmt.corpus.conversion import convert


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files with the same segments, and any id file")
    parser.add_argument("-o", "--output", required=True, metavar="PREFIX", help="writes PREFIX.LANG and PREFIX.docids")
    parser.add_argument("-s", "--source-lang", metavar="LANG", help="where neither markup nor name gives it")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="likewise for the target")
    add_reference_names_flag(parser)
    add_json_flag(parser)


def run(args: Namespace) -> None:
    result = convert(args.files, args.output, **keywords_for(convert, args))
    if args.json:
        print_json(result)
    else:
        print(f"{result.documents:,} documents, {result.segments:,} segments: {' '.join(result.files)}")
