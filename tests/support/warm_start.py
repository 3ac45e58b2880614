"""What every forked command would otherwise pay for again: lazy imports, and hydra's composition of fairseq's config."""

import contextlib
import enum
import hashlib
import importlib
import os
import pickle
import pkgutil
import tempfile
from pathlib import Path

import fairseq.dataclass.utils
from fairseq import options
from fairseq.dataclass import ChoiceEnum
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.overrides_parser import OverridesParser

import fairseq_docnmt

# The first optimiser of a process imports torch._dynamo, which takes longer than most of our trainings.
_IMPORTED_LATE = ("torch._dynamo", "sacremoses", "subword_nmt.learn_bpe")
_STOCK_COMPOSE = fairseq.dataclass.utils.compose
_COMPOSED = tempfile.TemporaryDirectory(prefix="composed-")


def import_everything():
    ours = (module.name for module in pkgutil.walk_packages(fairseq_docnmt.__path__, "fairseq_docnmt."))
    for name in (*_IMPORTED_LATE, *ours):
        if not name.endswith(".__main__"):
            importlib.import_module(name)
    # hydra finds its plugins, and its parser builds its tables, on first use.
    arguments = options.parse_args_and_arch(options.get_generation_parser(), ["data"])
    fairseq.dataclass.utils.convert_namespace_to_omegaconf(arguments)


def reuse_composed_configs():
    fairseq.dataclass.utils.compose = compose_from_a_similar_command


def compose_from_a_similar_command(name, overrides, **settings):
    """fairseq hands hydra some 300 overrides, one a flag. Apply only those in which an earlier command differed."""
    lines = {line.partition("=")[0]: line for line in overrides}
    # An override without a dot chooses a whole group, such as the task, and so which settings exist.
    shape = [key if "." in key else line for key, line in lines.items()]
    path = Path(_COMPOSED.name, hashlib.sha1(repr(shape).encode()).hexdigest())
    if path.exists():
        earlier, config = pickle.loads(path.read_bytes())
        changed = [line for key, line in lines.items() if line != earlier[key]]
        ConfigLoaderImpl._apply_overrides_to_config(OverridesParser.create().parse_overrides(changed), config)
        return config
    config = _STOCK_COMPOSE(name, overrides, **settings)
    with contextlib.suppress(OSError):  # Some tests fill the disk.
        with open(f"{path}.{os.getpid()}", "wb") as file:
            _ConfigPickler(file).dump((lines, config))
        os.rename(file.name, path)
    return config


class _ConfigPickler(pickle.Pickler):
    def reducer_override(self, value):
        """fairseq's enums of choices have no name under which pickle could find them."""
        if isinstance(value, enum.EnumMeta) and value.__name__ == "Choices":
            return ChoiceEnum, (list(value.__members__),)
        return NotImplemented
