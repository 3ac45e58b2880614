"""Completing and checking a command's arguments, before fairseq acts on any of them."""

import ast
import functools
import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from fairseq import options
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import TASK_DATACLASS_REGISTRY

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, read_checkpoints
from fairseq_docnmt.commands.allowed_flags import refuse_unworkable_flags
from fairseq_docnmt.commands.launch import check_launch, join_torchrun

logger = logging.getLogger(__name__)

_OUR_TASKS = {True: "document_translation", False: "context_prediction"}
"""By whether the model translates."""
_STOCK_TASK = "translation"
_TELLTALE_FLAGS = {"max_epoch": "train", "buffer_size": "interactive", "beam": "generate", "path": "validate"}
"""The first of these that a parser has says whose it is."""


@functools.cache
def install() -> None:
    """A command loads the plugin while it makes its parser, and so before it looks this function up."""
    options.parse_args_and_arch = functools.partial(_parse, options.parse_args_and_arch)


def _parse(
    stock_parse: Callable[..., Any],
    parser: ArgumentParser,
    input_args: Sequence[str] | None = None,
    *others: Any,
    **keywords: Any,
) -> Any:
    flags = {action.dest for action in parser._actions}
    command = next((name for flag, name in _TELLTALE_FLAGS.items() if flag in flags), None)
    if "fairseq_cli" not in sys.modules or command is None or parser.get_default("task") not in (_STOCK_TASK, None):
        return stock_parse(parser, input_args, *others, **keywords)
    typed = list(sys.argv[1:] if input_args is None else input_args)
    early = _peek(typed)
    may_be_ours = early.task in (None, _STOCK_TASK, *_OUR_TASKS.values())
    checkpoints = read_checkpoints(early.path) if early.path and may_be_ours else []
    task = _task_for(early, checkpoints)
    parsed = stock_parse(parser, [*typed, "--task", task], *others, **keywords)
    args = parsed[0] if isinstance(parsed, tuple) else parsed
    if task in _OUR_TASKS.values():
        refuse_unworkable_flags(vars(args), command)
    if keywords.get("suppress_defaults"):
        if task in _OUR_TASKS.values() and checkpoints and not checkpoints[0].state.get("args"):
            args.task = _task_overrides(args)
    elif command != "generate":
        if command == "train":
            join_torchrun(args, typed)
        check_launch(args, typed)
    return parsed


def _peek(typed: Sequence[str]) -> Namespace:
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for names in (["--task"], ["--path"], ["--arch", "-a"]):
        parser.add_argument(*names)
    return parser.parse_known_args(typed)[0]


def _task_for(early: Namespace, checkpoints: Sequence[Checkpoint]) -> str:
    """Our tasks take the place of fairseq's default, which drops sentences and knows no checkpoint's subwords."""
    ours = [checkpoint for checkpoint in checkpoints if checkpoint.record]
    if ours and early.task in (None, _STOCK_TASK):
        task = _OUR_TASKS[ours[0].spec.translates]
        if early.task:
            logger.warning(f"{ours[0]} belongs to --task {task}, which is used in place of {early.task}")
        return task
    return early.task or _OUR_TASKS[getattr(ARCH_MODEL_REGISTRY.get(early.arch), "translates", True)]


def _task_overrides(typed: Namespace) -> dict[str, Any]:
    """fairseq-validate would run the task that the checkpoint names, and skip each flag that it has not stored."""
    given = {**vars(typed), **ast.literal_eval(getattr(typed, "model_overrides", "{}"))}
    fields = TASK_DATACLASS_REGISTRY[typed.task].__dataclass_fields__
    return {"_name": typed.task, **{name: value for name, value in given.items() if name in fields}}
