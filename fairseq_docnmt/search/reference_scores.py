"""The probability that an ensemble gives to known translations."""

from collections.abc import Iterator, Sequence

import torch

from fairseq_docnmt.data.batches import Sample
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.allow_lists import can_pack
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.projections import Projections
from fairseq_docnmt.search.batch import Batch, examples_in
from fairseq_docnmt.search.flow import Hypothesis
from fairseq_docnmt.search.forced_reading import decoder_input, packed_features
from fairseq_docnmt.search.members import device_of, format_of, hypothesis
from fairseq_docnmt.search.scorer import log_of_mean
from fairseq_docnmt.search.window_mixing import mixing_for

_ROWS_AT_ONCE = {"cpu": 128}
"""Of the output layer, whose scores would otherwise be most of the memory. Other devices take a whole batch."""


@torch.no_grad()
def target_log_probs(
    models: Sequence[Model], examples: Sequence[Example], project: Projections | None = None
) -> list[torch.Tensor]:
    """Return, for each example, the natural log-probability of each token of its target.

    `project` has the layers' weights, if a search has laid them out already.
    """

    def score(batch: Batch) -> Sequence[torch.Tensor]:
        members = [_member_log_probs(model, batch, project or Projections()) for model in models]
        flat = members[0] if len(members) == 1 else log_of_mean(map(torch.exp, members))
        return flat.cpu().split([example.target_length for example in batch.examples])

    try:
        return Batch(examples).longest_first(score)
    except torch.OutOfMemoryError:
        if len(examples) == 1:
            raise UserError("The GPU's memory cannot hold one sentence. Use a larger GPU, or --cpu.") from None
    half = len(examples) // 2  # Outside the handler, whose traceback holds the failed batch's tensors.
    return target_log_probs(models, examples[:half], project) + target_log_probs(models, examples[half:], project)


def _member_log_probs(model: Model, batch: Batch, project: Projections) -> torch.Tensor:
    targets = torch.cat([torch.as_tensor(example.target) for example in batch.examples]).to(device_of(model)).long()
    rows = _ROWS_AT_ONCE.get(targets.device.type, len(targets))
    parts = zip(_log_probs(model, batch, PackedLayers(project), rows), targets.split(rows), strict=True)
    return torch.cat([log_probs.gather(1, tokens[:, None])[:, 0] for log_probs, tokens in parts])


def _log_probs(model: Model, batch: Batch, layers: PackedLayers, rows: int) -> Iterator[torch.Tensor]:
    """Yield the distribution at each token of the targets, (tokens, vocabulary), so many `rows` at a time."""
    batch_format = format_of(model)
    if not (batch_format.context.window or (can_pack(model) and not batch_format.left_pad_target)):
        inputs, is_scored, _ = decoder_input(model, batch)
        output = model(**batch.encoder_input(model), prev_output_tokens=inputs)
        yield from model.get_normalized_probs(output, log_probs=True, sample=None)[is_scored].split(rows)
        return

    def project(features: torch.Tensor) -> torch.Tensor:
        return Projections()(features, model.decoder.output_projection)

    features = packed_features(model, batch, layers)
    if not batch.has_window(model):
        yield from (project(part).log_softmax(1, torch.float32) for part in features.split(rows))
        return
    alone = packed_features(model, Batch([example.alone() for example in batch.examples]), layers)
    pairs = torch.stack([features, alone], dim=1)[:, :, None]  # (tokens, in the window and alone, 1, width)
    mix = mixing_for(model)
    yield from (mix(part, project).log_softmax(1) for part in pairs.split(rows))


class ReferenceScorer:
    """The generator behind fairseq-generate's --score-reference."""

    eos = EOS

    def generate(self, models: Sequence[Model], sample: Sample, **_: object) -> list[list[Hypothesis]]:
        examples = examples_in(sample, models)
        scored = zip(examples, target_log_probs(models, examples), strict=True)
        return [[hypothesis(torch.as_tensor(example.target), scores, scores.mean())] for example, scores in scored]
