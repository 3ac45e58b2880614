"""A model's decoder, advanced one token at a time for a batch of beams."""

from typing import Any, Protocol

import torch
from fairseq.models import FairseqIncrementalDecoder

from fairseq_docnmt.data.languages import EOS, PAD
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.members import device_of, format_of
from fairseq_docnmt.search.output_layer import inputs_of, output_layer_of


class Stepper(Protocol):
    def features(self, tokens: torch.Tensor) -> torch.Tensor:
        """Return the input of the output layer, (sentences * beam, width), given the tokens so far.

        `tokens` is (sentences * beam, time), led by EOS. At the first step, one row may stand for a sentence's beams.
        """

    def advance(self, kept: torch.Tensor | None, parents: torch.Tensor) -> None:
        """Go on with the sentences `kept` (None: all), in which beam k continues beam `parents[sentence, k]`."""


def beam_rows(kept: torch.Tensor | None, parents: torch.Tensor) -> torch.Tensor:
    """Return the arguments of `advance` as indices into the rows of (sentences * beam, ...)."""
    sentences = torch.arange(len(parents), device=parents.device) if kept is None else kept
    return (sentences[:, None] * parents.size(1) + parents).flatten()


class DropFinished:
    """Drops finished sentences from tensors of (sentences, ...) in place, copying only those that change places."""

    def __init__(self, kept: torch.Tensor) -> None:
        self.kept, self.size = kept, len(kept)
        self.gaps = kept.ne(torch.arange(self.size, device=kept.device)).nonzero()[:, 0]
        self.movers = kept[self.gaps]

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        if len(self.gaps):
            tensor.index_copy_(0, self.gaps, tensor.index_select(0, self.movers))
        return tensor[: self.size]


class StockStepper:
    """Any fairseq decoder, through its own `forward`, which applies the output layer itself: its features are scores.

    `forward` cannot take a prefix and then go on token by token, so with earlier output it starts afresh at each step.
    """

    def __init__(self, model: Model, batch: Batch, beam: int) -> None:
        self.model, self.start = model, format_of(model).decoder_start
        rows = torch.arange(len(batch), device=device_of(model)).repeat_interleave(beam)
        self.encoder_out = model.encoder.reorder_encoder_out(batch.encode(model), rows)
        self.leading = batch.leading_tokens(model)[rows]
        has_earlier_output = self.leading.size(1) > len(self.start)
        is_incremental = isinstance(model.decoder, FairseqIncrementalDecoder) and not has_earlier_output
        self.state: dict[str, Any] | None = {} if is_incremental else None
        self._tokens_read = 0

    def features(self, tokens: torch.Tensor) -> torch.Tensor:
        output, extra, latest = self._forward(tokens)
        return self.model.get_normalized_probs((output.take_along_dim(latest, dim=1), *extra), True, None)[:, 0]

    def _forward(self, tokens: torch.Tensor) -> tuple[torch.Tensor, list[Any], torch.Tensor]:
        """Return the decoder's output and extras, and the place of each row's latest token in it: (rows, 1, 1)."""
        if self.state is not None:
            whole = tokens if self.start == (EOS,) else torch.cat([self.leading, tokens[:, 1:]], dim=1)
            while self._tokens_read < whole.size(1):  # More than once only for the forced tokens.
                self._tokens_read += 1
                read = whole[:, : self._tokens_read]
                output, *extra = self.model.decoder(read, encoder_out=self.encoder_out, incremental_state=self.state)
            return output, extra, tokens.new_full((len(tokens), 1, 1), output.size(1) - 1)
        places = self.leading.ne(PAD).sum(1, keepdim=True) - 1 + torch.arange(tokens.size(1), device=tokens.device)
        whole = torch.nn.functional.pad(self.leading, (0, tokens.size(1) - 1), value=PAD)
        whole = whole.scatter(1, places[:, 1:], tokens[:, 1:])[:, : int(places.max()) + 1]
        output, *extra = self.model.decoder(whole, encoder_out=self.encoder_out)
        return output, extra, places[:, -1:, None]

    def advance(self, kept: torch.Tensor | None, parents: torch.Tensor) -> None:
        rows = beam_rows(kept, parents)
        if self.state is not None:
            self.model.decoder.reorder_incremental_state_scripting(self.state, rows)
        if len(rows) != len(self.leading):  # Otherwise beams only changed places within their sentences.
            self.encoder_out = self.model.encoder.reorder_encoder_out(self.encoder_out, rows)
            self.leading = self.leading[rows]


class OpenedStockStepper(StockStepper):
    """The same, but its features are the input of the output layer, which a memory's votes need."""

    def features(self, tokens: torch.Tensor) -> torch.Tensor:
        with inputs_of(output_layer_of(self.model)) as seen:
            *_, latest = self._forward(tokens)
        return seen[-1].take_along_dim(latest, dim=1)[:, 0]
