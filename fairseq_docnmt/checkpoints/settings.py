"""Making a checkpoint's model settings safe to build from."""

import ast
import dataclasses
from argparse import Namespace
from typing import Any

from fairseq.dataclass.configs import FairseqConfig
from omegaconf import DictConfig, OmegaConf

from fairseq_docnmt.errors import UserError

_RUNS_CODE = (ast.Call, ast.comprehension, ast.Lambda, ast.NamedExpr, ast.JoinedStr)
# A model's Namespace also holds every other flag of its run. These name files, and are never evaluated.
_NOT_MODEL_SETTINGS = {"data", "init_from", "init_dicts", "replay"} | {
    field.name
    for group in dataclasses.fields(FairseqConfig)
    if dataclasses.is_dataclass(group.type)
    for field in dataclasses.fields(group.type)
}


def make_safe(config: Namespace | DictConfig | dict, name: object = "The checkpoint") -> None:
    """fairseq passes some settings, such as fconv's layers, to `eval`, and opens the files that others name."""
    settings = vars(config) if isinstance(config, Namespace) else config
    for key in list(settings):
        value: Any = settings[key] if isinstance(settings, dict) or not OmegaConf.is_missing(settings, key) else None
        if key.endswith("embed_path"):
            settings[key] = None  # The weights are in the checkpoint.
        elif OmegaConf.is_dict(value) or isinstance(value, Namespace | dict):
            make_safe(value, name)
        elif isinstance(value, str | bytes) and key not in _NOT_MODEL_SETTINGS and _could_run_code(value):
            raise UserError(f"{name} is refused: its setting {key} = {value!r} would run as code.")


def _could_run_code(text: str | bytes) -> bool:
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError):
        return False
    return any(isinstance(node, _RUNS_CODE) for node in ast.walk(tree))
