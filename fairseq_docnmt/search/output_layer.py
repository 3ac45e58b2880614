"""A model's output layer, and a way to see its input inside fairseq's own decoders."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

from torch import Tensor, nn

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model


def output_layer_of(model: Model) -> nn.Linear:
    """Return the layer by whose input a memory's matches vote."""
    layer = getattr(model.decoder, "output_projection", None) or getattr(model.decoder, "fc3", None)
    if not isinstance(layer, nn.Linear):
        kind = getattr(model, "arch", type(model).__name__)
        raise UserError(
            f"--memory is for Transformers and fconv with a plain output layer, which {kind} lacks. Drop it."
        )
    return layer


def has_output_layer(model: Model) -> bool:
    return any(isinstance(getattr(model.decoder, name, None), nn.Linear) for name in ("output_projection", "fc3"))


@contextmanager
def inputs_of(layer: nn.Module) -> Iterator[list[Tensor]]:
    """Yield a list, which gains the layer's input at each call from this thread."""
    seen, thread = list[Tensor](), get_ident()

    def keep(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if get_ident() == thread:
            seen.append(inputs[0])

    with layer.register_forward_pre_hook(keep):
        yield seen
