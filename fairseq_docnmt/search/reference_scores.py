"""The probability that an ensemble gives to known translations."""

from collections.abc import Sequence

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


@torch.no_grad()
def target_log_probs(models: Sequence[Model], examples: Sequence[Example]) -> list[torch.Tensor]:
    """Return, for each example, the natural log-probability of each token of its target."""

    def score(batch: Batch) -> Sequence[torch.Tensor]:
        members = [_member_log_probs(model, batch) for model in models]
        flat = members[0] if len(members) == 1 else log_of_mean(map(torch.exp, members))
        return flat.cpu().split([example.target_length for example in batch.examples])

    try:
        return Batch(examples).longest_first(score)
    except torch.OutOfMemoryError:
        if len(examples) == 1:
            raise UserError("The GPU's memory cannot hold one sentence. Use a larger GPU, or --cpu.") from None
    half = len(examples) // 2  # Outside the handler, whose traceback holds the failed batch's tensors.
    return target_log_probs(models, examples[:half]) + target_log_probs(models, examples[half:])


def _member_log_probs(model: Model, batch: Batch) -> torch.Tensor:
    targets = torch.cat([torch.as_tensor(example.target) for example in batch.examples]).to(device_of(model)).long()
    return _log_probs(model, batch).gather(1, targets[:, None])[:, 0]


def _log_probs(model: Model, batch: Batch) -> torch.Tensor:
    """Return the distribution at each token of the targets: (tokens, vocabulary)."""
    batch_format = format_of(model)
    if not (batch_format.context.window or (can_pack(model) and not batch_format.left_pad_target)):
        inputs, is_scored, _ = decoder_input(model, batch)
        output = model(**batch.encoder_input(model), prev_output_tokens=inputs)
        return model.get_normalized_probs(output, log_probs=True, sample=None)[is_scored]
    layers = PackedLayers(Projections())  # Laying the weights out anew would take longer than a short batch does.

    def project(rows: torch.Tensor) -> torch.Tensor:
        return layers.project(rows, model.decoder.output_projection)

    features = packed_features(model, batch, layers)
    if not batch.has_window(model):
        return project(features).log_softmax(1, torch.float32)
    alone = packed_features(model, Batch([example.alone() for example in batch.examples]), layers)
    pairs = torch.stack([features, alone], dim=1)[:, :, None]  # (tokens, in the window and alone, 1, width)
    return mixing_for(model)(pairs, project).log_softmax(1)


class ReferenceScorer:
    """The generator behind fairseq-generate's --score-reference."""

    eos = EOS

    def generate(self, models: Sequence[Model], sample: Sample, **_: object) -> list[list[Hypothesis]]:
        examples = examples_in(sample, models)
        scored = zip(examples, target_log_probs(models, examples), strict=True)
        return [[hypothesis(torch.as_tensor(example.target), scores, scores.mean())] for example, scores in scored]
