"""fconv's decoding step, with the encoder's output kept once a sentence and each convolution as one matrix product."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from fairseq.models.fconv import AttentionLayer, FConvModel
from fairseq.modules import LinearizedConvolution
from torch import Tensor

from fairseq_docnmt.data.languages import EOS, PAD
from fairseq_docnmt.models.fconv_chained import FConvChained
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.allow_lists import FCONV_DECODER, unlisted_part
from fairseq_docnmt.modules.packed_fconv import ROOT_HALF, with_residual
from fairseq_docnmt.modules.projections import FrozenProjections
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.members import format_of
from fairseq_docnmt.search.steppers import DropFinished, beam_rows


def can_step_fconv(model: Model) -> bool:
    """The model's weight norm must be folded, as `make_generation_fast_` does: until then, each layer has a hook."""
    batch_format = format_of(model)
    if type(model) not in (FConvModel, FConvChained) or unlisted_part(model.decoder, FCONV_DECODER, "decoder"):
        return False
    return batch_format.decoder_start == (EOS,) and not batch_format.context.output_depth


def read_source(model: Model, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """Return attention's keys and values, (sentences, time, width), and which places are padding."""
    encoded = batch.encode(model)
    (keys, values), is_padding = encoded["encoder_out"], encoded["encoder_padding_mask"]
    is_padding = torch.zeros_like(keys[:, :, 0], dtype=torch.bool) if is_padding is None else is_padding
    return keys, values * (~is_padding).sum(1).sqrt().to(values.dtype)[:, None, None], is_padding


class FConvLayers:
    """The decoder's layers for some rows. A subclass keeps the source, and reads it."""

    def __init__(self, model: Model, project: FrozenProjections) -> None:
        self.decoder, self.project, like = model.decoder, project, model.decoder.embed_tokens.weight
        shapes = [(0, conv.kernel_size[0] - 1, conv.in_channels) for conv in self.decoder.convolutions]
        self.earlier = [like.new_zeros(shape) for shape in shapes]
        """For each layer, the inputs that its window still covers, as (distinct parents, time, channels)."""
        self.parent_of = torch.arange(0, device=like.device)
        self.inputs: list[Tensor] = []

    def add_rows(self, count: int) -> None:
        new = torch.arange(count, device=self.parent_of.device) + len(self.earlier[0])
        self.parent_of = torch.cat([self.parent_of, new])
        self.earlier = [F.pad(earlier, (0, 0, 0, 0, 0, count)) for earlier in self.earlier]

    def run(self, latest: Tensor, position: Tensor) -> Tensor:
        decoder = self.decoder
        embedded = decoder.embed_tokens(latest) + position
        outputs = [self.project(embedded, decoder.fc1)]
        layers = zip(decoder.projections, decoder.convolutions, decoder.attention, decoder.residuals, strict=True)
        for (projection, convolution, attention, skip), earlier in zip(layers, self.earlier, strict=True):
            hidden = F.glu(self._convolve(convolution, earlier, outputs[-1]), dim=1)
            if attention is not None:
                hidden = self._attend(attention, hidden, embedded)
            outputs.append(with_residual(hidden, outputs, skip, projection, self.project))
        self.inputs = outputs[:-1]
        return self.project(outputs[-1], decoder.fc2)

    def follow_rows(self, parents: Tensor) -> None:
        rows, parent_of = parents.unique(return_inverse=True)
        grandparents, self.parent_of = self.parent_of[rows], parent_of
        for layer, (earlier, latest) in enumerate(zip(self.earlier, self.inputs, strict=True)):
            if earlier.size(1):
                shifted = [earlier[:, 1:].index_select(0, grandparents), latest.index_select(0, rows)[:, None]]
                self.earlier[layer] = torch.cat(shifted, dim=1)

    def _convolve(self, convolution: LinearizedConvolution, earlier: Tensor, latest: Tensor) -> Tensor:
        output = self.project.prepared((convolution, "latest"), partial(_taps, convolution, latest=True))(latest)
        if earlier.size(1):
            # Beams with the same parent share all of the window but its last place, so that part is computed once.
            shared = self.project.prepared((convolution, "earlier"), partial(_taps, convolution, latest=False))
            output += shared(earlier.flatten(1)).index_select(0, self.parent_of)
        return output

    def _attend(self, attention: AttentionLayer, hidden: Tensor, embedded: Tensor) -> Tensor:
        read = self._read(self.project(hidden, attention.in_projection).add_(embedded))
        return self.project(read, attention.out_projection).add_(hidden).mul_(ROOT_HALF)

    def _read(self, queries: Tensor) -> Tensor:
        raise NotImplementedError


class FConvStepper(FConvLayers):
    def __init__(self, model: Model, batch: Batch, beam: int, project: FrozenProjections, steps: int | None) -> None:
        super().__init__(model, project)
        self.output_layer, self.beam = model.decoder.fc3, beam
        keys, self.values, is_padding = read_source(model, batch)
        self.keys = keys.transpose(1, 2).contiguous()  # (sentences, width, time)
        self.bias = keys.new_zeros(is_padding.shape).masked_fill_(is_padding, -math.inf)[:, None]
        self.add_rows(len(keys) * beam)

    def features(self, tokens: Tensor) -> Tensor:
        return self.run(tokens[:, -1], self.decoder.embed_positions.weight[PAD + tokens.size(1)])

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        self.follow_rows(beam_rows(kept, parents))
        if kept is not None:
            self.keys, self.values, self.bias = map(DropFinished(kept), (self.keys, self.values, self.bias))

    def _read(self, queries: Tensor) -> Tensor:
        by_sentence = queries.unflatten(0, (-1, self.beam))
        weights = torch.baddbmm(self.bias, by_sentence, self.keys, alpha=ROOT_HALF).softmax(
            2
        )  # (sentences, beam, time)
        return torch.bmm(weights, self.values).flatten(0, 1)


def _taps(convolution: LinearizedConvolution, latest: bool) -> tuple[Tensor, Tensor | None]:
    """Turn a weight of (time, channels in, out) into that of a linear layer over the last place or the others."""
    taps = convolution.weight[-1:] if latest else convolution.weight[:-1]
    return taps.flatten(0, 1).T.contiguous(), convolution.bias if latest else None
