"""An ensemble for fairseq's own search whose members may take different context."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from fairseq.sequence_generator import EnsembleModel

from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.search.members import forbidden_tokens, mean_probability
from fairseq_docnmt.search.steppers import Stepper


class MixedEnsemble(EnsembleModel):
    """Each member's encoder output and state live in a stepper, not in the lists that fairseq passes around."""

    def __init__(self, models: Sequence[Model], types: int) -> None:
        super().__init__(models)
        self.types, self.forbidden = types, forbidden_tokens(models, types)
        self.steppers: list[Stepper] = []
        self.beam = 1

    def forward_encoder(self, net_input: dict[str, Any]) -> list[Any]:
        self.steppers = net_input["steppers"]
        self.beam = net_input["beam"]
        return []

    def forward_decoder(
        self, tokens: torch.Tensor, encoder_outs: Any, incremental_states: Any, temperature: float = 1.0
    ) -> tuple[torch.Tensor, None]:
        log_probs = [
            (stepper.logits(tokens).float() / temperature).log_softmax(1)[:, : self.types] for stepper in self.steppers
        ]
        mean = mean_probability(log_probs).contiguous()
        return mean if self.forbidden is None else mean.index_fill_(1, self.forbidden.to(mean.device), -math.inf), None

    def reorder_encoder_out(self, encoder_outs: Any, new_order: torch.Tensor) -> list[Any]:
        return []

    def reorder_incremental_state(self, incremental_states: Any, new_order: torch.Tensor) -> None:
        rows = new_order.view(-1, self.beam)
        for stepper in self.steppers:
            stepper.advance(rows[:, 0] // self.beam, rows % self.beam)
