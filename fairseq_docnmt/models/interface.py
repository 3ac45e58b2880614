"""What the rest of the package reads of a model."""

from typing import Any, Protocol

from fairseq.data import Dictionary
from fairseq.models import FairseqDecoder, FairseqEncoder
from torch import Tensor, nn

from fairseq_docnmt.data.batches import BatchFormat, Sample
from fairseq_docnmt.specification.model import ModelSpec


class Model(nn.Module):
    """Any fairseq encoder-decoder, as `factory.build_model` leaves it.

    Only for annotations: stock architectures are models too, and a protocol cannot also be an `nn.Module`.
    """

    arch: str
    spec: ModelSpec
    batch_format: BatchFormat
    trains_packed: bool
    """Whether the criterion takes the packed path."""
    mapped_file: Any
    """If it has one, the `MappedFile` from which it reads its weights."""
    encoder: FairseqEncoder
    decoder: FairseqDecoder
    _is_generation_fast: bool
    """fairseq's mark that the weights are final."""

    def max_positions(self) -> tuple[int | None, int | None] | int | None:
        raise NotImplementedError

    def get_normalized_probs(self, net_output: tuple, log_probs: bool, sample: Sample | None = None) -> Tensor:
        raise NotImplementedError

    def make_generation_fast_(self) -> None:
        raise NotImplementedError


class Task(Protocol):
    """All that building a model reads of a task. fairseq's own tasks take a second to import."""

    source_dictionary: Dictionary
    target_dictionary: Dictionary
