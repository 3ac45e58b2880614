"""Write the flags of reference.md, between its two marks, from the code."""

import argparse
import re
from dataclasses import fields
from pathlib import Path

from fairseq_docnmt import register
from fairseq_docnmt.cli.main import build_parser

PAGE = Path(__file__).with_name("reference.md")


def table(actions: list[argparse.Action]) -> str:
    rows = ["| Flag | Meaning |", "|---|---|"]
    for action in actions:
        if action.dest == "help" or action.help == argparse.SUPPRESS:
            continue
        value = action.metavar or ("{" + ",".join(action.choices) + "}" if action.choices else action.dest.upper())
        value = " ".join(value) if isinstance(value, tuple) else value + "..." * (action.nargs in ("+", "*"))
        usage = " ".join([", ".join(action.option_strings), value * (action.nargs != 0)]).strip()
        meaning = (action.help or "") % vars(action)
        has_default = action.nargs != 0 and action.default and isinstance(action.default, str | int | float)
        if has_default and "default" not in meaning:
            meaning += f" (default: {action.default})"
        rows.append(f"| `{usage}` | {' '.join(meaning.replace('|', '/').replace('<', '&lt;').split())} |")
    return "\n".join(rows)


def added_flags(ours: type, stock: set[str]) -> list[argparse.Action]:
    parser = argparse.ArgumentParser()
    ours.add_args(parser)
    return [action for action in parser._actions if action.dest not in stock]


def sections() -> list[str]:
    register()
    from fairseq.models import ARCH_MODEL_REGISTRY, MODEL_REGISTRY
    from fairseq.tasks import TASK_REGISTRY
    from fairseq.tasks.translation import TranslationConfig

    from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy

    commands = next(action for action in build_parser()._actions if action.dest == "command").choices
    found = ["## Commands"]
    for name, command in commands.items():
        found += [f"### docnmt {name}", command.description, *[table(command._actions)] * (len(command._actions) > 1)]

    known = {field.name for field in fields(TranslationConfig)}
    shared = added_flags(TASK_REGISTRY["context_prediction"], known)
    own = added_flags(TASK_REGISTRY["document_translation"], known | {action.dest for action in shared})
    found += ["## Flags that we add to fairseq", "### Both tasks", table(shared)]
    found += ["### --task document_translation", table(own)]
    found += ["### --criterion multi_decoder_cross_entropy", table(added_flags(MultiDecoderCrossEntropy, set()))]
    known = {action.dest for stock in ("transformer", "fconv") for action in added_flags(MODEL_REGISTRY[stock], set())}
    for name, model in sorted(MODEL_REGISTRY.items()):
        if model.__module__.startswith("fairseq_docnmt."):
            sizes = [f"`{arch}`" for arch, kind in ARCH_MODEL_REGISTRY.items() if kind is model and arch != name]
            flags = added_flags(model, known)
            found += [f"### --arch {name}", f"Also {', '.join(sizes)}.", *[table(flags)] * bool(flags)]
    return found


def page() -> str:
    generated = "\n\n".join(["<!-- flags -->", *sections(), "<!-- end -->"])
    return re.sub(r"(?s)<!-- flags -->.*<!-- end -->", lambda _: generated, PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
