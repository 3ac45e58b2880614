"""fconv stores each weight as a direction `weight_v` and a length `weight_g`. Neither can be averaged alone."""

from torch import Tensor

_DIRECTION, _LENGTH = ".weight_v", ".weight_g"


def normalised_layers(weights: dict[str, Tensor]) -> list[tuple[str, str]]:
    """The names of each direction and its length."""
    return [(name, name.removesuffix(_DIRECTION) + _LENGTH) for name in weights if name.endswith(_DIRECTION)]


def length_of(weight: Tensor, like: Tensor) -> Tensor:
    """The norm over the dimensions in which the stored length `like` has size 1."""
    return weight.norm(dim=[dimension for dimension, size in enumerate(like.shape) if size == 1], keepdim=True)


def effective_weight(direction: Tensor, length: Tensor) -> Tensor:
    return direction * (length / length_of(direction, length))
