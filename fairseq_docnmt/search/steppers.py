"""A model's decoder, advanced one token at a time for a batch of beams."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from fairseq.models import FairseqIncrementalDecoder

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search.members import device_of, encode


class Stepper(Protocol):
    def log_probs(self, tokens: torch.Tensor) -> torch.Tensor:
        """The tokens so far, (sentences * beam, time) and led by EOS, to (sentences * beam, types)."""

    def advance(self, kept: torch.Tensor | None, parents: torch.Tensor) -> None:
        """Go on with the sentences `kept` (None: all), in which beam k continues beam `parents[sentence, k]`."""


def beam_rows(kept: torch.Tensor | None, parents: torch.Tensor) -> torch.Tensor:
    """The arguments of `advance` as indices into the rows of (sentences * beam, ...)."""
    sentences = torch.arange(len(parents), device=parents.device) if kept is None else kept
    return (sentences[:, None] * parents.size(1) + parents).flatten()


class StockStepper:
    """Any fairseq decoder, through its own incremental interface."""

    def __init__(self, model: Any, examples: Sequence[Example], beam: int) -> None:
        self.model = model
        rows = torch.arange(len(examples), device=device_of(model)).repeat_interleave(beam)
        self.encoder_out = model.encoder.reorder_encoder_out(encode(model, examples), rows)
        self.state: dict[str, Any] | None = {} if isinstance(model.decoder, FairseqIncrementalDecoder) else None

    def log_probs(self, tokens: torch.Tensor) -> torch.Tensor:
        state = {} if self.state is None else {"incremental_state": self.state}
        logits, *extra = self.model.decoder(tokens, encoder_out=self.encoder_out, **state)
        return self.model.get_normalized_probs((logits[:, -1:], *extra), log_probs=True, sample=None)[:, 0]

    def advance(self, kept: torch.Tensor | None, parents: torch.Tensor) -> None:
        rows = beam_rows(kept, parents)
        if self.state is not None:
            self.model.decoder.reorder_incremental_state_scripting(self.state, rows)
        if kept is not None:
            self.encoder_out = self.model.encoder.reorder_encoder_out(self.encoder_out, rows)
