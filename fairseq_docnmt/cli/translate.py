"""Translate raw text, one line out for each line in."""

import dataclasses
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from fairseq_docnmt.corpus.lines import STANDARD_STREAM

if TYPE_CHECKING:
    from fairseq_docnmt.decoding.translator import DecodingOptions


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoints", nargs="+", metavar="CHECKPOINT", help="several make an ensemble")
    parser.add_argument("-i", "--input", default=STANDARD_STREAM, metavar="FILE", help="default: standard input")
    parser.add_argument("-o", "--output", default=STANDARD_STREAM, metavar="FILE", help="default: standard output")
    parser.add_argument("--docids", metavar="FILE", help="one document id a line; otherwise blank lines end documents")
    parser.add_argument("--keep-tokenized", action="store_true", help="leave the output tokenised and truecased")
    add_data_flag(parser)
    parser.add_argument("--plain", action="store_true", help="write plain lines, also for SGML, XML and JSONL")
    parser.add_argument("--dtype", choices=["float32", "float16", "bfloat16"], default="float32")
    add_decoding_flags(parser)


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
    add_cpu_flag(parser)


def add_data_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", metavar="DIR", help="for stock fairseq checkpoints: a data folder with their dictionaries"
    )


def add_cpu_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--cpu", action="store_true", help="use the CPU even if there is a GPU")


def decoding_options(args: Namespace) -> "DecodingOptions":
    from fairseq_docnmt.decoding.translator import DecodingOptions

    given = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(DecodingOptions)}
    return DecodingOptions(**{name: value for name, value in given.items() if value is not None})


def run(args: Namespace) -> None:
    from fairseq_docnmt.decoding.ensemble import Ensemble
    from fairseq_docnmt.decoding.files import translate_file
    from fairseq_docnmt.decoding.translator import Translator

    options = decoding_options(args)
    translator = Translator(Ensemble.load(args.checkpoints, data=args.data, cpu=args.cpu, dtype=args.dtype), options)
    translate_file(translator, args.input, args.output, docids=args.docids, plain=args.plain)
