"""One file for each registered model, and the factory that builds them."""

import importlib
import pkgutil


def register_models() -> None:
    """Import every file here, so that a new model needs no entry in any list."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
