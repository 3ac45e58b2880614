"""The flags of our tasks."""

import argparse
import os
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, Optional

from fairseq.tasks.translation import TranslationConfig

from fairseq_docnmt.corpus.path_lists import split_paths
from fairseq_docnmt.errors import UserError, spelled

_REPEATABLE = ("init_from", "init_parts", "replay", "replay_share", "memory")
_AS_TRAINED = -1
"""The default of --context-window. fairseq copies that flag into a setting of its own, which cannot be None."""


def _flag(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass
class DocumentConfig(TranslationConfig):
    init_from: Optional[str] = _flag(None, "start from this checkpoint's weights; may repeat, later parents winning")
    init_parts: Optional[str] = _flag(
        None, "all (default), or embeddings for the source embeddings alone; once, or once for each --init-from"
    )
    init_dicts: Optional[str] = _flag(None, "the folder with the dict.*.txt files of a stock fairseq parent")
    keep_optimizer: bool = _flag(
        False, "go on with the parent's optimiser, schedule and counts of updates and epochs, on the same data"
    )
    freeze_inherited: bool = _flag(False, "train only the weights that no parent gave")
    lora_rank: int = _flag(
        0,
        "freeze the parent, and train adapters of this rank on its attention and feed-forward layers, and what is new",
    )
    training_path: str = _flag(
        "auto", "packed (no work on padding, fused loss and Adam), stock, or auto: packed unless --fp16 or --amp"
    )
    autocast_bf16: bool = _flag(False, "compute in bfloat16 where torch's autocast allows; weights stay float32")
    fused_adam: bool = _flag(False, "take Adam's step in one kernel on the stock training path too")
    cuda_graphs: bool = _flag(False, "replay updates as CUDA graphs, on batches of a few fixed shapes")
    replay: Optional[str] = _flag(None, "a folder of earlier data, prepared --like this one, to mix in; may repeat")
    replay_share: Optional[str] = _flag(
        None, "the share of its examples drawn afresh each epoch (default: 0.1); once, or once for each --replay"
    )


@dataclass
class DocumentTranslationConfig(DocumentConfig):
    concat_source: int = _flag(0, "put this many earlier source sentences before the source, each ended by a break")
    concat_target: int = _flag(0, "put this many sentences of earlier output before the target, likewise")
    context_window: int = _flag(
        _AS_TRAINED,
        "give this many earlier sentences as running text on both sides (default: as the checkpoint or parent)",
    )
    context_dropout: Optional[float] = _flag(
        None, "the chance that a training example goes without its context (default: 0.1 with earlier output, else 0)"
    )
    word_dropout: float = _flag(
        0.0, "the chance that a token of the current source is hidden, in training with context"
    )
    reference_context: bool = _flag(False, "decode with the reference as earlier output: an oracle, not a result")
    stock_generator: bool = _flag(False, "decode with fairseq's own beam search")
    no_cuda_graphs: bool = _flag(False, "on a GPU, decode without CUDA graphs: more slowly, in less memory")
    prune: float = _flag(0.0, "in decoding, drop hypotheses that fall so many nats behind; 0 is the exact search")
    int8: bool = _flag(False, "decode on the CPU with 8-bit matrix products")
    memory: Optional[str] = _flag(None, "past translations, as any parallel text; may repeat, earlier ones winning")


class _Repeat(argparse.Action):
    """Joins repeated values as fairseq joins paths, which also survives its configuration system."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, os.pathsep.join(filter(None, [getattr(namespace, self.dest), value])))


def _truth(word: str) -> bool:
    if word.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"it is True or False, not {word}")
    return word.lower() == "true"


def add_special_flags(parser: argparse.ArgumentParser, config: type[DocumentConfig]) -> None:
    """Add the flags that a dataclass cannot describe. Call it first, and the dataclass then leaves them alone."""
    # fairseq's own bare --left-pad-source turns left padding off.
    switch: dict[str, Any] = {"nargs": "?", "const": True, "default": True, "metavar": "True|False"}
    parser.add_argument("--left-pad-source", type=_truth, help="pad the source on the left", **switch)
    for name in filter(config.__dataclass_fields__.__contains__, _REPEATABLE):
        parser.add_argument(spelled(name), action=_Repeat, help=config()._get_help(name))


def requested_window(config: DocumentTranslationConfig) -> int | None:
    """Return --context-window, or None for the window that the checkpoint or parent was trained with."""
    return None if config.context_window == _AS_TRAINED else config.context_window


def repeated(value: str | None) -> list[str]:
    return split_paths(value) if value else []


def paired(config: DocumentConfig, flag: str, detail: str, default: str) -> list[tuple[str, str]]:
    """Each value of a repeatable flag with its value of `detail`, which is given once or as often as the flag."""
    values, details = repeated(getattr(config, flag)), repeated(getattr(config, detail))
    if len(details) not in (0, len(values)) and not (values and len(details) == 1):
        names = [spelled(name) for name in (detail, flag)]
        raise UserError("{} goes with {}: give it once, or once for each.".format(*names))
    return list(zip(values, cycle(details or [default])))
