"""Our scorer, in the form of the ensemble that fairseq's own search steps through."""

from typing import Any

from fairseq.sequence_generator import EnsembleModel
from torch import Tensor

from fairseq_docnmt.search.scorer import Scorer


class ScoredEnsemble(EnsembleModel):
    """The scorer takes the place of the encoders' output, so that members may take different context."""

    def forward_encoder(self, net_input: dict[str, Any]) -> Scorer:
        self.scorer: Scorer = net_input["scorer"]
        return self.scorer

    def forward_decoder(self, tokens: Tensor, scorer: Scorer, states: Any, temperature: float) -> tuple[Tensor, None]:
        return scorer.log_probs(tokens, temperature).contiguous(), None

    def reorder_encoder_out(self, scorer: Scorer, new_order: Tensor) -> Scorer:
        return scorer

    def reorder_incremental_state(self, states: Any, new_order: Tensor) -> None:
        rows = new_order.view(-1, self.scorer.beam)
        self.scorer.advance(rows[:, 0] // self.scorer.beam, rows % self.scorer.beam)
