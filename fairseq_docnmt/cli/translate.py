"""Translate text line by line; a whole Markdown, HTML, DOCX, subtitle, PO, XLIFF, JSON or YAML file; or a folder."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_docnmt.cli.shared_flags import (
    add_data_flag,
    add_decoding_flags,
    decoding_flags,
    keywords_for,
)
from fairseq_docnmt.errors import UserError, spelled
from fairseq_docnmt.process import keeping_for_good
from fairseq_docnmt.text.lines import STANDARD_STREAM
from fairseq_docnmt.translation.options import USUAL_PRUNE, DecodingOptions

logger = logging.getLogger(__name__)

_NOT_FOR_FOLDERS = ("json", "docids", "plain", "interactive", "keep_tokenized")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoints", nargs="+", metavar="CHECKPOINT", help="several make an ensemble")
    parser.add_argument(
        "-i", "--input", default=STANDARD_STREAM, metavar="PATH", help="a file or a folder (default: standard input)"
    )
    parser.add_argument(
        "-o", "--output", default=STANDARD_STREAM, metavar="PATH", help="a file or a folder (default: standard output)"
    )
    parser.add_argument("--review", metavar="FILE.html", help="also write a page for review, doubtful segments first")
    parser.add_argument("--docids", metavar="FILE", help="one document id a line; otherwise blank lines end documents")
    parser.add_argument("--keep-tokenized", action="store_true", help="leave the output tokenised and truecased")
    parser.add_argument("--interactive", action="store_true", help="answer each line at once; a blank one starts anew")
    add_data_flag(parser)
    parser.add_argument("--plain", action="store_true", help="read any text file as lines; write lines for a test set")
    parser.add_argument(
        "--paragraphs", action="store_true", help="with --bare, split each line into sentences, as is done without it"
    )
    parser.add_argument("--glossary", metavar="FILE", help="terms to use: TBX, or two columns as TSV, CSV or XLSX")
    parser.add_argument(
        "--memory",
        action="append",
        metavar="FILE",
        help="past translations, as any parallel text; may repeat, earlier ones winning",
    )
    parser.add_argument(
        "--bare", action="store_true", help="the model alone: nothing is split, protected, retried or mended"
    )
    parser.add_argument(
        "--no-guards", action="store_true", help="neither check nor retry for lost numbers, loops and the like"
    )
    parser.add_argument("--json", action="store_true", help="one object a line, with its score and warnings")
    parser.add_argument("--nbest", type=int, metavar="N", help="with --json, the N best translations of each line")
    meaning = "drop hypotheses that fall so far behind; 0 is the exact search"
    parser.add_argument(
        "--prune",
        type=float,
        metavar="NATS",
        help=f"{meaning} (default: {USUAL_PRUNE}; 0 with --bare or --nbest, on a GPU, or in half precision)",
    )
    parser.add_argument("--dtype", choices=["float32", "float16", "bfloat16"], default="float32")
    add_decoding_flags(parser)


def run(args: Namespace) -> None:
    if args.interactive and (args.docids or args.output != STANDARD_STREAM):
        raise UserError("--interactive prints each answer, and takes documents from blank lines. Drop -o and --docids.")
    if args.interactive and args.review is not None:
        raise UserError("--review sorts a whole input, but --interactive answers line by line. Drop one of them.")
    if args.nbest is not None and not args.json:
        raise UserError("--nbest gives alternatives in JSON. Add --json.")
    is_folder = args.input != STANDARD_STREAM and Path(args.input).is_dir()
    if given := [name for name in _NOT_FOR_FOLDERS if is_folder and getattr(args, name)]:
        raise UserError(f"{args.input} is a folder, and {spelled(given[0])} is for one file. Drop it.")
    with keeping_for_good():
        from fairseq_docnmt.translation.files import translate_as_it_arrives, translate_file
        from fairseq_docnmt.translation.translator import Translator

    if is_folder:
        from fairseq_docnmt.translation.folders.run import refuse_bad_folders, translate_folder

        refuse_bad_folders(args.input, args.output)
    if args.beam is None and args.nbest:
        args.beam = max(args.nbest, DecodingOptions.beam)
    translator = Translator.load(args.checkpoints, **keywords_for(Translator.load, args), **decoding_flags(args))
    if args.interactive:
        translate_as_it_arrives(translator, args.input, args.json)
    elif is_folder:
        result = translate_folder(translator, args.input, args.output, review=args.review)
        logger.info(result.summary())
        if result.failed:
            raise UserError(f"{len(result.failed)} of the files failed, for the reasons above.")
    else:
        keywords = {"docids": args.docids, "plain": args.plain, "as_json": args.json, "review": args.review}
        translate_file(translator, args.input, args.output, **keywords)
