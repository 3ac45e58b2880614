"""Forward and backward passes replayed as CUDA graphs, one for each of a few padded shapes."""

from collections.abc import Callable
from typing import Any

import torch
from fairseq.utils import apply_to_sample
from torch import Tensor

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy, StepResult
from fairseq_docnmt.data.batches import Sample
from fairseq_docnmt.data.dataset import rounded_size
from fairseq_docnmt.data.languages import EOS, PAD
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.graphs import record

Shape = tuple[int, int]


class GraphedSteps:
    """`compute` is the criterion, perhaps under autocast."""

    def __init__(
        self,
        model: Model,
        criterion: MultiDecoderCrossEntropy,
        compute: Callable[..., StepResult],
        max_tokens: int | None = None,
    ) -> None:
        self.model, self.criterion, self.compute, self.max_tokens = model, criterion, compute, max_tokens
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.gradients = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.device = self.parameters[0].device
        self.pool = torch.cuda.graph_pool_handle() if self.device.type == "cuda" else None
        self.graphs: dict[Shape, tuple[list[Tensor], Callable[[], dict[str, Any]]]] = {}

    def __call__(self, sample: Sample, ignore_grad: bool) -> StepResult:
        shape = self.shape_of(sample)
        if shape not in self.graphs:
            self.graphs[shape] = self._record(sample, shape)
        inputs, replay = self.graphs[shape]
        _fill(inputs, sample)
        logged = {key: value.clone() for key, value in replay().items() if torch.is_tensor(value)}
        if not ignore_grad:
            for parameter in self.parameters:
                parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            torch._foreach_add_([parameter.grad for parameter in self.parameters], self.gradients)  # type: ignore[misc, arg-type]
        counts = self.criterion.counts(sample)
        return logged["loss"], counts["sample_size"], {**logged, **counts}

    def shape_of(self, sample: Sample) -> Shape:
        sentences, longest = sample["nsentences"], max(tensor.size(1) for tensor in _matrices(sample))
        width = max(longest, min(int(rounded_size(longest)), *self.model.batch_format.budget[:2]))
        full = (self.max_tokens or 0) // width
        if sentences <= full < 1.5 * sentences:  # Nearly every batch, so one graph serves each width.
            return full, width
        rows = int(rounded_size(sentences))
        return (max(sentences, min(rows, full)) if full else rows), width

    def _record(self, sample: Sample, shape: Shape) -> tuple[list[Tensor], Callable[[], dict[str, Any]]]:
        static = apply_to_sample(lambda tensor: tensor.new_empty(shape) if tensor.dim() == 2 else tensor, sample)
        static["net_input"]["keeps_padding"] = True
        inputs = _matrices(static)
        _fill(inputs, sample)

        def step() -> dict[str, Any]:
            _forget_last_pass(self.model)
            loss, _, logging_output = self.compute(self.model, static)
            torch._foreach_copy_(self.gradients, torch.autograd.grad(loss, self.parameters))
            return logging_output

        # Recording draws random numbers, and a resumed run records at other updates than an unbroken one.
        with torch.random.fork_rng(devices=[self.device] if self.device.type == "cuda" else []):
            return inputs, record(step, self.device, self.pool)


def _forget_last_pass(model: Model) -> None:
    """Weight norm leaves its product on the layer. That keeps autograd's nodes of the last pass alive, and they belong
    to that pass's stream, for which a recording may not wait."""
    for module in model.modules():
        if torch.is_tensor(weight := vars(module).get("weight")):
            module.weight = weight.detach()


def _matrices(sample: Sample) -> list[Tensor]:
    found: list[Tensor] = []
    apply_to_sample(lambda tensor: found.append(tensor) if tensor.dim() == 2 else None, sample)
    return found


def _fill(inputs: list[Tensor], sample: Sample) -> None:
    read = {id(tensor) for tensor in _matrices(sample["net_input"])}
    for static, tensor in zip(inputs, _matrices(sample), strict=True):
        static.fill_(False if static.dtype == torch.bool else PAD)
        if id(tensor) in read:
            static[:, 0] = EOS  # An added row needs one token to attend to. Its targets are padding.
        static[: len(tensor), : tensor.size(1)] = tensor
