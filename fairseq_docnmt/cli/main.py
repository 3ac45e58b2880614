"""The `docnmt` command."""

import argparse
import importlib
import io
import logging
import signal
import sys
from collections.abc import Sequence

from fairseq_docnmt.errors import discard_output, explain
from fairseq_docnmt.lean_import import import_fairseq_to_translate
from fairseq_docnmt.process import hide_deprecations, keeping_for_good, tune_process

COMMANDS = (
    *("demo", "import", "translate", "align", "adapt", "prepare", "convert", "score", "table", "contrast", "context"),
    *("select", "average", "export", "inspect", "report", "user-dir"),
)
_RUN_MODELS = ("import", "translate", "adapt", "contrast", "context", "select", "average", "report")


def build_parser(names: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    description = "Document-level translation and domain adaptation. Train with fairseq-train."
    parser = argparse.ArgumentParser(prog="docnmt", description=description)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in names:
        module = importlib.import_module(f"{__package__}.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    named = [word for word in (sys.argv[1:] if argv is None else argv)[:1] if word in COMMANDS]
    hide_deprecations()  # Some come while fairseq is imported.
    try:
        with keeping_for_good():
            parser = build_parser(named or COMMANDS)  # Each command's flags have their own imports.
        return _run(parser.parse_args(argv))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _run(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    logging.basicConfig(format="%(levelname)s: %(message)s", level=logging.WARNING, stream=sys.stderr)
    logging.getLogger("fairseq_docnmt").setLevel(logging.INFO)
    try:
        if args.command in _RUN_MODELS:
            _prepare_for_models(args.command)
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        discard_output()
        return 128 + signal.SIGPIPE
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        print(f"docnmt {args.command}: error: {message}", file=sys.stderr)
        return 1
    return 0


def _prepare_for_models(command: str) -> None:
    """Only for commands that load torch anyway."""
    with keeping_for_good():
        if command == "translate":
            import_fairseq_to_translate()
        importlib.import_module("fairseq_docnmt.fairseq_fixes")
    tune_process()
