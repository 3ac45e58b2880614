"""Pair the sentences of documents with those of their translations, as text or TMX."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from fairseq_docnmt.alignment.options import DEFAULT_ENCODER, SMALL_ENCODER
from fairseq_docnmt.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a document, or a folder of them")
    parser.add_argument("target", metavar="TARGET", help="its translation, or a folder of them under the same names")
    parser.add_argument("-s", "--source-lang", required=True, metavar="LANG", help="the language of SOURCE")
    parser.add_argument("-t", "--target-lang", required=True, metavar="LANG", help="the language of TARGET")
    parser.add_argument("-o", "--output", metavar="OUT", help="a .tmx file, or a prefix for OUT.LANG and OUT.docids")
    meaning = f"a Hugging Face model or its folder (default: %(default)s; smaller: {SMALL_ENCODER})"
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, metavar="NAME", help=meaning)
    parser.add_argument("--sentences", action="store_true", help="each line is one sentence")
    meaning = "print one object for each pair; with --sentences, also for all that is left out"
    parser.add_argument("--json", action="store_true", help=meaning)


def run(args: Namespace) -> None:
    from fairseq_docnmt.alignment.align import align

    if args.output is None and not args.json:
        raise UserError("Name a .tmx file or a prefix with -o, or print the pairs with --json.")
    result = align(
        args.source,
        args.target,
        args.output,
        source_lang=args.source_lang,
        target_lang=args.target_lang,
        encoder=args.encoder,
        sentences=args.sentences,
    )
    if args.json:
        for group in result.groups if args.sentences else result.pairs:
            fields = asdict(group)
            if not args.sentences:
                del fields["source_lines"], fields["target_lines"], fields["left_out"]
            print(json.dumps(fields, ensure_ascii=False))
    print(result.summary(), file=sys.stderr if args.json else sys.stdout)
