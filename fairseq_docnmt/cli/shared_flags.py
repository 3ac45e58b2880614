"""Flags that several commands take."""

import dataclasses
import inspect
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from typing import Any

from fairseq_docnmt.translation.options import DecodingOptions


def add_number_flag(parser: Any, flag: str, help: str, default: int | None = None) -> None:
    """Add a flag that takes a whole number, to a parser or to a group of flags."""
    shown = help if default is None else f"{help} (default: %(default)s)"
    parser.add_argument(flag, type=int, default=default, metavar="N", help=shown)


def add_decoding_flags(parser: ArgumentParser) -> None:
    add_number_flag(parser, "--beam", "default: 5, as in fairseq")
    parser.add_argument("--lenpen", type=float, metavar="X", help="length penalty (default: 1)")
    add_number_flag(parser, "--max-len", "most tokens of an output (default: twice the source plus 10, at least 200)")
    add_number_flag(parser, "--batch-size", "sentences a batch (default: by device and beam)")
    parser.add_argument("--int8", action="store_true", help="8-bit matrix products, on the CPU")
    graphs = "replay steps as CUDA graphs, which is faster and takes more memory (default: on a GPU)"
    parser.add_argument("--cuda-graphs", action=BooleanOptionalAction, help=graphs)
    parser.add_argument("--stock-generator", action="store_true", help="use fairseq's own beam search")
    add_window_flag(parser)
    add_cpu_flag(parser)


def add_window_flag(parser: ArgumentParser) -> None:
    meaning = "earlier sentences that a sentence Transformer reads (default: as it was trained, usually 0)"
    add_number_flag(parser, "--context-window", meaning)


def add_data_flag(parser: ArgumentParser) -> None:
    meaning = "for stock fairseq checkpoints: a data folder with their dictionaries"
    parser.add_argument("--data", metavar="DIR", help=meaning)


def add_cpu_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--cpu", action="store_true", help="use the CPU even if there is a GPU")


def keywords_for(function: Callable[..., Any], args: Namespace) -> dict[str, Any]:
    """Return the given flags that have the names of a function's keyword-only parameters, and any decoding options."""
    parameters = inspect.signature(function).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    keywords = {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}
    return {**keywords, "options": DecodingOptions(**decoding_flags(args))} if "options" in names else keywords


def decoding_flags(args: Namespace) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(DecodingOptions)]
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}


def add_reference_names_flag(parser: ArgumentParser) -> None:
    meaning = "which references of a file, or `all` (default: the first)"
    parser.add_argument("--ref-names", nargs="+", default=[], metavar="NAME", help=meaning)


def add_bleu_flags(parser: ArgumentParser) -> None:
    from fairseq_docnmt.evaluation.bleu import VARIANTS  # Translating should not wait for sacreBLEU.

    parser.add_argument("--bleu", choices=VARIANTS, default="sacrebleu", help="whose BLEU (default: %(default)s)")
    parser.add_argument("--lowercase", action="store_true", help="ignore case")
    add_dev_bleu_flags(parser)


def add_dev_bleu_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--tokenize", metavar="NAME", help="sacreBLEU's tokeniser: 13a, intl, zh, ja-mecab, char, none")
    parser.add_argument("--straight-quotes", action="store_true", help="score curly quotes and apostrophes as straight")
