"""Giving a model under fairseq-hydra-train the settings that the same words give on the command line."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from difflib import get_close_matches

from fairseq import models
from fairseq.dataclass.configs import FairseqConfig
from fairseq.dataclass.utils import _set_legacy_defaults
from omegaconf import DictConfig

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.factory import Settings
from fairseq_docnmt.models.presets import GIVEN
from fairseq_docnmt.training.settings import flat_settings

_READ_BY_MODELS = ("max_source_positions", "max_target_positions", "criterion")
"""Settings of other groups, which the command line hands to the model too."""


def as_on_the_command_line(settings: Settings, command: FairseqConfig | None) -> Settings:
    """Named sizes and parents set flat keys, such as `encoder_layers`, and fairseq ignores all of those for a stack
    once it has a nested key. The result also replaces the model's settings in `command`, and so in checkpoints."""
    if command is None or not isinstance(settings, DictConfig):
        return settings
    arch = settings.get("_name") or settings.get("arch")
    if arch not in models.ARCH_CONFIG_REGISTRY or arch in models.MODEL_DATACLASS_REGISTRY:
        return settings
    given = {key: value for key, value in flat_settings(command, ("model",)).items() if value is not None}
    _require_known(given, arch)
    others = flat_settings(command)
    args = Namespace(**{**{key: others[key] for key in _READ_BY_MODELS}, **given, "_name": arch})
    _set_legacy_defaults(args, models.ARCH_MODEL_REGISTRY[arch])
    models.ARCH_CONFIG_REGISTRY[arch](args)
    if hasattr(args, GIVEN):  # Unlike a flag, a key can also turn a switch off.
        setattr(args, GIVEN, sorted({*getattr(args, GIVEN), *given}))
    command._set_flag("allow_objects", True)
    command.model = args
    return args


def _require_known(given: dict[str, object], arch: str) -> None:
    """hydra takes any key for a model, so a mistyped size would be ignored."""
    parser, defaults = ArgumentParser(add_help=False, argument_default=SUPPRESS), Namespace()
    models.ARCH_MODEL_REGISTRY[arch].add_args(parser)
    models.ARCH_CONFIG_REGISTRY[arch](defaults)
    choices = {action.dest: action.choices for action in parser._actions}
    known = {*choices, *vars(defaults), *_READ_BY_MODELS, "arch"}
    for key, value in given.items():
        if key not in known:
            hint = "".join(f" Did you mean {name}?" for name in get_close_matches(key, known, n=1))
            raise UserError(f"{arch} has no setting {key}.{hint}")
        if (allowed := choices.get(key)) and value not in allowed:
            raise UserError(f"model.{key} is one of {', '.join(map(str, allowed))}, not {value}.")
