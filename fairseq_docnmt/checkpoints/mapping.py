"""Building a model around a checkpoint's own tensors, which lie in its file and are read only when they are used."""

import os
from collections.abc import Callable, Iterable, MutableMapping
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.mapped_weights import mark_as_mapped

_FILLERS = (nn.init.uniform_, nn.init.normal_, nn.init.kaiming_uniform_, Tensor.uniform_, Tensor.normal_)


class WithoutRandomWeights(TorchFunctionMode):
    """For building a model whose weights are all about to be loaded. Their memory is never touched."""

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _FILLERS:
            return args[0] if args else kwargs["tensor"]
        return function(*args, **(kwargs or {}))


def share_weights(model: nn.Module, weights: MutableMapping[str, Tensor], *unused: object) -> None:
    """As the last hook before loading, make the weights themselves the parameters, so that nothing is left to copy."""
    named = [(name, own) for name, own in model.named_parameters(remove_duplicate=False) if name in weights]
    fitting = [
        (name, own) for name, own in named if (weights[name].shape, weights[name].dtype) == (own.shape, own.dtype)
    ]
    for name, own in fitting:
        own.data = weights[name].contiguous()
    for name, own in fitting:  # Of tied parameters the last counts, as in loading.
        weights[name] = own.data


class MappedFile:
    """A file from which a model still reads. Renaming or deleting it does no harm, but writing into it does."""

    def __init__(self, path: Path, model: nn.Module, stored: Iterable[Tensor]) -> None:
        """`stored` are the file's own tensors. A parameter that loading has changed is none of them."""
        addresses = {weight.data_ptr() for weight in stored}
        for parameter in model.parameters():
            if parameter.data_ptr() in addresses:
                mark_as_mapped(parameter)
        self._path, self._seen = path.absolute(), path.stat()

    def require_unchanged(self) -> None:
        try:
            now = self._path.stat()
        except OSError:
            return
        is_written = (now.st_size, now.st_mtime_ns) != (self._seen.st_size, self._seen.st_mtime_ns)
        if is_written and os.path.samestat(now, self._seen):
            raise UserError(
                f"{self._path} was overwritten while its weights were in use. Load it again. To replace a checkpoint "
                "that is in use, write a new file and rename it."
            )
