"""Flags that several commands take."""

import dataclasses
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from fairseq_docnmt.evaluation.bleu import VARIANTS
from fairseq_docnmt.evaluation.scores import BleuKeywords

if TYPE_CHECKING:
    from fairseq_docnmt.translation.options import DecodingOptions


def add_decoding_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--beam", type=int, metavar="N", help="default: 5, as in fairseq")
    parser.add_argument("--lenpen", type=float, metavar="X", help="length penalty (default: 1)")
    parser.add_argument(
        "--max-len",
        type=int,
        metavar="N",
        help="most tokens of an output (default: twice the source plus 10, at least 200)",
    )
    parser.add_argument("--batch-size", type=int, metavar="N", help="sentences a batch (default: by device and beam)")
    parser.add_argument("--int8", action="store_true", help="8-bit matrix products, on the CPU")
    parser.add_argument("--cuda-graphs", action="store_true", help="replay steps as CUDA graphs (not yet run on a GPU)")
    parser.add_argument("--stock-generator", action="store_true", help="use fairseq's own beam search")
    add_window_flag(parser)
    add_cpu_flag(parser)


def add_window_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--context-window",
        type=int,
        metavar="N",
        help="earlier sentences that a sentence Transformer reads (default: as it was trained, usually 0)",
    )


def add_data_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", metavar="DIR", help="for stock fairseq checkpoints: a data folder with their dictionaries"
    )


def add_cpu_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--cpu", action="store_true", help="use the CPU even if there is a GPU")


def decoding_options(args: Namespace) -> "DecodingOptions":
    from fairseq_docnmt.translation.options import DecodingOptions

    given = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(DecodingOptions)}
    return DecodingOptions(**{name: value for name, value in given.items() if value is not None})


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
    add_dev_bleu_flags(parser)


def add_dev_bleu_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--tokenize", metavar="NAME", help="sacreBLEU's tokeniser: 13a, intl, zh, ja-mecab, char, none")
    parser.add_argument("--straight-quotes", action="store_true", help="score curly quotes and apostrophes as straight")


def bleu_options(args: Namespace) -> BleuKeywords:
    return {
        "bleu": args.bleu,
        "lowercase": args.lowercase,
        "tokenize": args.tokenize,
        "straight_quotes": args.straight_quotes,
    }
