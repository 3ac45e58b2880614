"""An ensemble for fairseq's own search whose members may take different context."""

from collections.abc import Sequence
from typing import Any

import torch
from fairseq.sequence_generator import EnsembleModel

from fairseq_docnmt.search.members import encode, mean_probability


class MixedEnsemble(EnsembleModel):
    def __init__(self, models: Sequence[Any]) -> None:
        super().__init__(models)
        self.alone = [EnsembleModel([model]) for model in models]
        self.types: int | None = None
        """The size of the target dictionary; a member that concatenates has one more."""

    def forward_encoder(self, net_input: dict[str, Any]) -> list[Any]:
        return [encode(model, net_input["examples"]) for model in self.models]

    def forward_decoder(
        self, tokens: torch.Tensor, encoder_outs: list[Any], incremental_states: list[Any], temperature: float = 1.0
    ) -> tuple[torch.Tensor, None]:
        log_probs = [
            member.forward_decoder(tokens, [encoder_out], [state], temperature)[0][:, : self.types]
            for member, encoder_out, state in zip(self.alone, encoder_outs, incremental_states, strict=True)
        ]
        return mean_probability(log_probs).contiguous(), None
