"""Choosing each member's stepper, and building a batch's scorer from them."""

from collections.abc import Sequence
from functools import cached_property, partial

import torch
from torch import nn

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.models.factory import require_precision
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.allow_lists import can_pack
from fairseq_docnmt.modules.projections import FrozenProjections
from fairseq_docnmt.modules.stacking import stacked
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.fconv_stepper import FConvStepper, can_step_fconv
from fairseq_docnmt.search.match_states import MatchStates
from fairseq_docnmt.search.members import device_of, format_of, int8_exceptions
from fairseq_docnmt.search.output_layer import output_layer_of
from fairseq_docnmt.search.pruned.scorer import RowMember, RowScorer
from fairseq_docnmt.search.pruned.screen import Screen
from fairseq_docnmt.search.pruned.steppers import FConvRows, TransformerRows
from fairseq_docnmt.search.pruned.votes import RowVotes
from fairseq_docnmt.search.scorer import Member, Scorer
from fairseq_docnmt.search.static_steppers import with_static_shapes
from fairseq_docnmt.search.steppers import OpenedStockStepper, StockStepper
from fairseq_docnmt.search.transformer_stepper import TransformerStepper
from fairseq_docnmt.search.votes import Electorate, Votes, gates_of
from fairseq_docnmt.search.window_mixing import Mixing, mixing_for


class ScorerFactory:
    """Makes scorers for one ensemble, and keeps its prepared weights between batches."""

    def __init__(self, models: Sequence[Model], beam: int, vocab_size: int, unknown_penalty: float, int8: bool) -> None:
        self.models, self.beam, self.vocab_size, self.unknown_penalty = models, beam, vocab_size, unknown_penalty
        self.int8 = int8
        for model in models:
            require_precision(getattr(model, "spec", None), next(model.parameters()).dtype)
        self.projections = self._new_projections()
        self._kinds: dict[Model, type] = {}
        self._mixings: dict[Model, Mixing] = {}

    @property
    def has_own_steppers(self) -> bool:
        """Whether no member needs fairseq's decoder."""
        return all(self._kind(model) is not StockStepper for model in self.models)

    @property
    def has_final_weights(self) -> bool:
        """Whether no member is still training, and so has new weights at each validation."""
        return all(model._is_generation_fast for model in self.models)

    @property
    def can_shrink(self) -> bool:
        """Whether `shrinking` works: on a CPU, in float32."""
        weights = [next(model.parameters()) for model in self.models]
        is_plain = all(weight.is_cpu and weight.dtype == torch.float32 for weight in weights)
        return is_plain and self.has_own_steppers and self.has_final_weights and not torch.is_autocast_enabled("cpu")

    @property
    def key_bytes(self) -> int:
        """Roughly, the most that a member keeps for a token of the source."""
        decoders = [model.decoder for model in self.models]
        widths = (len(getattr(each, "layers", [each])) * each.embed_tokens.embedding_dim for each in decoders)
        return 2 * torch.float32.itemsize * max(widths)

    def shrinking(self, capacity: int) -> RowScorer:
        """Use steppers that have a row only for each living hypothesis. `capacity` is their keys' first room."""
        members = []
        for number, (model, screen) in enumerate(zip(self.models, self._screens, strict=True)):
            kind = TransformerRows if self._kind(model) is TransformerStepper else FConvRows
            mix = self.mixing(model) if format_of(model).context.window else None
            votes = RowVotes(partial(self._match_states_of, number), number)
            members.append(RowMember(model, kind(model, self.projections, capacity), screen, mix, votes))
        return RowScorer(members, self.beam, self.vocab_size, self._forbidden(), self.unknown_penalty)

    def eager(self, batch: Batch, steps: int) -> Scorer:
        members = [self._member(model, self._kind(model), batch, steps) for model in self.models]
        return self._scorer(members, self.unknown_penalty)

    def for_fairseq(self, batch: Batch, steps: int) -> Scorer:
        """Use fairseq's own decoders, except for a window, whose masks they cannot take."""
        members = []
        for model in self.models:
            kind = TransformerStepper if format_of(model).context.window else StockStepper
            members.append(self._member(model, kind, batch, steps))
        return self._scorer(members, 0.0)  # fairseq's search applies the penalty itself.

    def for_graphs(self, batch: Batch) -> Scorer:
        """Use steppers of static shapes, and one for all members if they can be stacked."""
        if self.stack is None:
            members = [self._member(model, self._kind(model), batch) for model in self.models]
        else:
            members = [self._member(self.stack, TransformerStepper, batch, models=len(self.models))]
        for member in members:
            member.stepper = with_static_shapes(member.stepper)
        return self._scorer(members, self.unknown_penalty)

    @cached_property
    def stack(self) -> Model | None:
        """All members as one model, if they are Transformers of one shape."""
        can_stack = len(self.models) > 1 and all(self._kind(model) is TransformerStepper for model in self.models)
        return stacked(self.models) if can_stack and not self.int8 else None

    @cached_property
    def match_states(self) -> list[MatchStates]:
        """Each member's reader of a memory's matches."""
        return [MatchStates(model, self.projections) for model in self.models]

    def _match_states_of(self, member: int) -> MatchStates:
        return self.match_states[member]

    @cached_property
    def _screens(self) -> list[Screen]:
        return [Screen(output_layer_of(model), self.vocab_size) for model in self.models]

    def _scorer(self, members: list[Member], unknown_penalty: float) -> Scorer:
        return Scorer(members, self.beam, self.vocab_size, self._forbidden(), unknown_penalty)

    def _forbidden(self) -> torch.Tensor:
        never_written = {index for model in self.models for index in format_of(model).never_written}
        forbidden = sorted(index for index in {PAD, *never_written} if index < self.vocab_size)
        return torch.tensor(forbidden, device=device_of(self.models[0]))

    def _member(self, model: Model, kind: type, batch: Batch, steps: int | None = None, models: int = 1) -> Member:
        votes = self._votes(model, batch)
        if kind is StockStepper and votes:
            return Member(OpenedStockStepper(model, batch, self.beam), output_layer_of(model), len(batch), votes=votes)
        if kind is StockStepper:
            return Member(StockStepper(model, batch, self.beam), nn.Identity(), len(batch))
        mix, examples = None, list(batch.examples)
        if batch.has_window(model):
            mix = self.mixing(model)
            examples = [each for example in examples for each in (example, example.alone())]
        project = self.projections if model._is_generation_fast else self._new_projections()
        stepper = kind(model, Batch(examples * models), self.beam, project, steps)
        return Member(stepper, lambda features: project(features, stepper.output_layer), len(batch), mix, models, votes)

    def _votes(self, model: Model, batch: Batch) -> Votes | None:
        voters = [example.voters for example in batch.examples]
        if not any(voters):
            return None
        member = list(self.models).index(model)
        electorate = Electorate(self.match_states[member], voters)
        return Votes(electorate, gates_of(voters, member).to(device_of(model)))

    def mixing(self, model: Model) -> Mixing:
        if model not in self._mixings or not model._is_generation_fast:
            self._mixings[model] = mixing_for(model)
        return self._mixings[model]

    def _new_projections(self) -> FrozenProjections:
        exceptions = {layer: make for model in self.models for layer, make in int8_exceptions(model).items()}
        return FrozenProjections(self.int8, exceptions)

    def _kind(self, model: Model) -> type:
        # Reading an allow-list takes as long as decoding a short sentence, so it is done once for final weights.
        if model not in self._kinds or not model._is_generation_fast:
            fallback = FConvStepper if can_step_fconv(model) else StockStepper
            self._kinds[model] = TransformerStepper if can_pack(model) else fallback
        return self._kinds[model]
