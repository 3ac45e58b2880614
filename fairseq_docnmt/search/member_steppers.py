"""Choosing and building the stepper of each member of an ensemble."""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.allow_lists import can_pack
from fairseq_docnmt.modules.projections import FrozenProjections
from fairseq_docnmt.modules.stacking import stacked
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.fconv_stepper import FConvStepper, can_step_fconv
from fairseq_docnmt.search.fixed_steppers import Fixed, FixedFConvStepper, FixedTransformerStepper
from fairseq_docnmt.search.members import int8_exceptions
from fairseq_docnmt.search.steppers import Stepper, StockStepper
from fairseq_docnmt.search.transformer_stepper import TransformerStepper
from fairseq_docnmt.search.window_mixing import WindowStepper


class MemberSteppers:
    def __init__(self, models: Sequence[Model], int8: bool) -> None:
        self.models, self.int8 = models, int8
        self._projections = self._new_projections()
        self._kinds: dict[Model, type] = {}

    @property
    def are_own(self) -> bool:
        """Whether no member needs fairseq's decoder."""
        return all(self._kind(model) is not StockStepper for model in self.models)

    @property
    def are_final(self) -> bool:
        """A model that is still training has new weights at each validation."""
        return all(model._is_generation_fast for model in self.models)

    def make(self, model: Model, batch: Batch, beam: int, steps: int) -> Stepper:
        kind = self._kind(model)
        if kind is StockStepper:
            return StockStepper(model, batch, beam)
        if kind is FConvStepper:
            return FConvStepper(model, batch, beam, self._projections)
        project = self._projections if model._is_generation_fast else self._new_projections()
        return _windowed(model, batch, beam, lambda rows: TransformerStepper(model, rows, beam, steps, project))

    def make_fixed(self, batch: Batch, beam: int) -> tuple[list[Stepper], list[Fixed]]:
        """For a graph: the members, and the steppers inside them that hold state."""
        parts: list[Fixed] = []

        def member(model: Model, kind: type, batch: Batch) -> Stepper:
            def fixed(rows: Batch) -> Stepper:
                part: FixedFConvStepper | FixedTransformerStepper
                if kind is FConvStepper:
                    part = FixedFConvStepper(FConvStepper(model, rows, beam, self._projections))
                else:
                    steps = model.decoder.max_positions()
                    part = FixedTransformerStepper(TransformerStepper(model, rows, beam, steps, self._projections))
                parts.append(part)
                return part

            return _windowed(model, batch, beam, fixed)

        if self._stacked is None:
            return [member(model, self._kind(model), batch) for model in self.models], parts
        repeated = batch.select([*range(len(batch))] * len(self.models))
        return [_Stack(member(self._stacked, TransformerStepper, repeated), len(self.models), len(batch))], parts

    @cached_property
    def _stacked(self) -> Model | None:
        can_stack = len(self.models) > 1 and all(self._kind(model) is TransformerStepper for model in self.models)
        return stacked(self.models) if can_stack and not self.int8 else None

    def _new_projections(self) -> FrozenProjections:
        exceptions = {layer: make for model in self.models for layer, make in int8_exceptions(model).items()}
        return FrozenProjections(self.int8, exceptions)

    def _kind(self, model: Model) -> type:
        """Reading an allow-list takes as long as decoding a short sentence, so it is done once for final weights."""
        if model not in self._kinds or not model._is_generation_fast:
            fallback = FConvStepper if can_step_fconv(model) else StockStepper
            self._kinds[model] = TransformerStepper if can_pack(model) else fallback
        return self._kinds[model]


def _windowed(model: Model, batch: Batch, beam: int, make: Callable[[Batch], Stepper]) -> Stepper:
    return WindowStepper(batch, beam, make) if batch.has_window(model) else make(batch)


class _Stack:
    """The stepper of a stacked model, as one member that gives the log of the mean probability."""

    def __init__(self, inner: Stepper, members: int, sentences: int) -> None:
        self.inner, self.members, self.sentences = inner, members, sentences

    def logits(self, tokens: Tensor) -> Tensor:
        probabilities = self.inner.logits(tokens.repeat(self.members, 1)).softmax(1, torch.float32)
        mean = probabilities.unflatten(0, (self.members, -1)).mean(0)
        return mean.clamp_(min=torch.finfo(mean.dtype).tiny).log_()

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        if kept is not None:
            starts = torch.arange(0, self.members * self.sentences, self.sentences, device=kept.device)
            kept, self.sentences = (starts[:, None] + kept).flatten(), len(kept)
        self.inner.advance(kept, parents.repeat(self.members, 1))
