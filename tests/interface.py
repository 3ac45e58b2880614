"""Describes the public interface as JSON. `python tests/interface.py FILE` stores that of the importable package."""

import argparse
import contextlib
import inspect
import json
import shutil
import sys
import tempfile
from pathlib import Path

from fairseq.criterions import CRITERION_REGISTRY
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY
from harness import ROOT, run, write_lines

import fairseq_docnmt
from fairseq_docnmt.decoding.translator import DecodingOptions, Ensemble, Translator

STORED = ROOT / "tests/stored/version1"
_SCORED = "data/raw/test.fr data/raw/test.en"
_JSON_COMMANDS = {
    "convert": "convert data/raw/test.en data/raw/test.fr -o converted",
    "score": f"score {_SCORED} --ref data/raw/test.fr --docids data/raw/test.docids --source data/raw/test.en",
    "table": f"table {_SCORED} --ref data/raw/test.fr",
    "contrast": "contrast attention.pt joint.pt --suite suite.jsonl",
    "context": "context attention.pt --data data",
    "select": "select run --data data --beam 1 --max-len 3",
    "inspect a folder": "inspect data",
    "inspect a checkpoint": "inspect explicit.pt",
    "inspect an average": "inspect average.pt",
}


def commands():
    def print_the_parser_instead_of_parsing():
        def parse(parser, *args, **kwargs):
            (choice,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
            print(json.dumps({name: _flags(command) for name, command in choice.choices.items()}))
            sys.exit()

        argparse.ArgumentParser.parse_known_args = parse

    return run("docnmt", before=print_the_parser_instead_of_parsing).json


def additions_to_fairseq():
    """Our tasks, architectures and criterion, each with the flags that fairseq's own do not have."""
    stock = [TASK_REGISTRY["translation"], ARCH_MODEL_REGISTRY["transformer"], ARCH_MODEL_REGISTRY["fconv"]]
    stock_flags = {flag for kind in stock for flag in _flags_of_class(kind)["flags"]}
    registries = {"tasks": TASK_REGISTRY, "architectures": ARCH_MODEL_REGISTRY, "criterions": CRITERION_REGISTRY}
    return {
        title: {
            name: _flags_of_class(kind, leave_out=stock_flags)
            for name, kind in registry.items()
            if kind.__module__.startswith("fairseq_docnmt.")
        }
        for title, registry in registries.items()
    }


def json_keys():
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(shutil.copytree(STORED, f"{scratch}/stored")):
        item = {"source": "It is rare.", "correct": "Il est rare.", "contrastive": ["Elle est rare."]}
        item |= {"source_context": ["A hat."], "target_context": ["Un chapeau."]}
        write_lines("suite.jsonl", [json.dumps({**item, "category": "pronoun", "distance": 1})])
        Path("run").mkdir()
        shutil.copy("joint.pt", "run/checkpoint1.pt")
        run("docnmt average joint.pt joint.pt -o average.pt")
        return {name: sorted(set(_keys(run(f"docnmt {line} --json").json))) for name, line in _JSON_COMMANDS.items()}


def python_names():
    found = {name: _signature(getattr(fairseq_docnmt, name)) for name in fairseq_docnmt.__all__}
    translator = Translator.load(STORED / "joint.pt", cpu=True)
    instances = {Translator: translator, DecodingOptions: translator.options, Ensemble: translator.ensemble}
    for kind, instance in instances.items():
        members = {name: getattr(instance, name) for name in dir(instance) if not name.startswith("_")}
        methods = {name: _signature(member) for name, member in members.items() if inspect.ismethod(member)}
        found[f"decoding.translator.{kind.__name__}"] = {
            **_signature(kind),
            "methods": methods,
            "attributes": sorted(members.keys() - methods.keys()),
        }
    return found


PARTS = {"commands": commands, "fairseq": additions_to_fairseq, "json": json_keys, "python": python_names}


def _flags_of_class(kind, leave_out=()):
    parser = argparse.ArgumentParser(add_help=False)
    kind.add_args(parser)
    return _flags(parser, leave_out)


def _flags(parser, leave_out=()):
    flags, required = {}, []
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        # A user knows a positional argument by its place, not by its name.
        names = action.option_strings or [f"argument {positionals.index(action) + 1}"]
        described = {"default": repr(action.default), "nargs": action.nargs}
        if action.choices:
            described["choices"] = list(map(str, action.choices))
        if names[0] not in (*leave_out, "-h"):
            flags |= dict.fromkeys(names, described)
            required += names * action.required
    return {"flags": flags, "required": required}


def _keys(value, prefix=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{prefix}.{key}"
            yield from _keys(inner, f"{prefix}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _keys(inner, f"{prefix}[]")


def _signature(value):
    if not callable(value) or (isinstance(value, type) and issubclass(value, Exception)):
        return {}
    parameters, required = {}, []
    for position, (name, parameter) in enumerate(inspect.signature(value).parameters.items()):
        if parameter.kind is parameter.VAR_KEYWORD:  # It may be replaced by the keywords that it stands for.
            continue
        is_variadic = parameter.kind is parameter.VAR_POSITIONAL
        described = parameters["*" if is_variadic else name] = {}
        if parameter.kind is not parameter.KEYWORD_ONLY:
            described["position"] = position
        if parameter.default is not parameter.empty:
            described["default"] = repr(parameter.default)
        elif not is_variadic:
            required.append(name)
    return {"parameters": parameters, "required": required}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps({name: describe() for name, describe in PARTS.items()}, indent=1) + "\n")
