"""The loss of Zhang et al. (2020): target + mu * previous + lambda * next (equations 1 and 2)."""

import math
from dataclasses import dataclass, field
from typing import Any, Optional

import torch
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion, label_smoothed_nll_loss
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from fairseq.tasks import FairseqTask
from omegaconf import II
from torch import Tensor, nn

from fairseq_docnmt.criterions.output_loss import output_loss
from fairseq_docnmt.data.batches import Sample
from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.packing import States
from fairseq_docnmt.modules.silent_rows import SILENT_ROWS

TERMS = ("target", "context", "prev", "next", "prev_target", "next_target")
DEFAULT_CONTEXT_WEIGHT = 0.1
Terms = dict[str, tuple[Tensor, Tensor]]
"""Each term's smoothed and plain loss."""
StepResult = tuple[Tensor, int, dict[str, Any]]
"""What fairseq takes from a criterion: the loss, the size of the sample, and figures to log."""


@dataclass
class MultiDecoderConfig(FairseqDataclass):
    label_smoothing: float = field(default=0.0, metadata={"help": "epsilon for label smoothing, in every term"})
    prev_weight: Optional[float] = field(
        default=None, metadata={"help": "mu, the previous sentence's weight (default: 0.5; 1 in pre-training)"}
    )
    next_weight: Optional[float] = field(
        default=None,
        metadata={"help": "lambda, the next sentence's weight (default: 0.3; 0.5 alone; 1 in pre-training)"},
    )
    context_weight: float = field(
        default=DEFAULT_CONTEXT_WEIGHT,
        metadata={"help": "the weight of the earlier output's tokens in --concat-target"},
    )
    sentence_avg: bool = II("optimization.sentence_avg")


@register_criterion("multi_decoder_cross_entropy", dataclass=MultiDecoderConfig)
class MultiDecoderCrossEntropy(FairseqCriterion):
    """Each term is a sum over tokens. The trainer divides the total by the number of target tokens (in pre-training,
    of the current sentences' tokens). Each term is logged over that same number, so they add up to the logged loss."""

    def __init__(
        self,
        task: FairseqTask,
        label_smoothing: float = 0.0,
        prev_weight: float | None = None,
        next_weight: float | None = None,
        context_weight: float = DEFAULT_CONTEXT_WEIGHT,
        sentence_avg: bool = False,
    ) -> None:
        super().__init__(task)
        self.label_smoothing, self.sentence_avg = label_smoothing, sentence_avg
        self.given_weights = {"target": 1.0, "prev": prev_weight, "next": next_weight, "context": context_weight}
        if any(weight is not None and weight < 0 for weight in self.given_weights.values()):
            raise UserError("A loss term's weight cannot be negative. Use 0 to turn the term off.")

    def forward(self, model: Model, sample: Sample, reduce: bool = True) -> StepResult:
        is_packed = getattr(model, "trains_packed", False) or "target_sentences" in sample["net_input"]
        terms = self._packed_terms(model, sample) if is_packed else self._terms(model, sample)
        loss = torch.stack([self._weight(name, terms) * smoothed for name, (smoothed, _) in terms.items()]).sum()
        plain = terms["target"][1] if "target" in terms else torch.stack([term[1] for term in terms.values()]).mean()
        logging_output = {
            "loss": loss.detach(),
            "nll_loss": plain.detach(),
            **self.counts(sample),
            **{f"{name}_loss": smoothed.detach() for name, (smoothed, _) in terms.items()},
        }
        return loss, self.counts(sample)["sample_size"], logging_output

    def counts(self, sample: Sample) -> dict[str, int]:
        ntokens, nsentences = sample["ntokens"] - sample.get("context_ntokens", 0), sample["nsentences"]
        sample_size = nsentences if self.sentence_avg else ntokens
        return {"ntokens": ntokens, "nsentences": nsentences, "sample_size": sample_size}

    def _weight(self, name: str, terms: Terms) -> float:
        side = name.removesuffix("_target")
        given = self.given_weights[side]
        if given is not None:
            return given
        if "target" not in terms:
            return 1.0
        return 0.3 if side == "next" and "prev" in terms else 0.5

    def _terms(self, model: Model, sample: Sample) -> Terms:
        output = model(**sample["net_input"])
        log_probs = {} if sample["target"] is None else {"target": model.get_normalized_probs(output, log_probs=True)}
        for name in sample.get("neighbours", {}):
            log_probs[name] = output[1]["neighbours"][name].float().log_softmax(-1)
        return {
            name: _smoothed_loss(values, targets, self.label_smoothing, _unsmoothed(model))
            for decoder, values in log_probs.items()
            for name, targets in _targets(sample, decoder).items()
        }

    def _packed_terms(self, model: Model, sample: Sample) -> Terms:
        def losses(decoder: str, features: States, output_layer: nn.Linear) -> Terms:
            terms = {}
            for name, padded in _targets(sample, decoder).items():
                rows, targets = features.rows, features.packing.pack(padded)
                has_earlier_output = "context_mask" in sample or "target_sentences" in sample["net_input"]
                if has_earlier_output and not features.packing.keeps_padding:  # Only some rows are this term's.
                    own = targets.ne(PAD).nonzero()[:, 0]
                    rows, targets = rows.index_select(0, own), targets[own]
                terms[name] = output_loss(rows, output_layer, targets, self.label_smoothing, _unsmoothed(model))
            return terms

        # The model calls back from its `forward`, where distributed training watches for the use of each weight.
        return model(**sample["net_input"], losses=losses)

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        LabelSmoothedCrossEntropyCriterion.reduce_metrics(logging_outputs)
        sample_size = sum(output.get("sample_size", 0) for output in logging_outputs)
        for key in (f"{name}_loss" for name in TERMS):
            if any(key in output for output in logging_outputs):
                total = sum(output.get(key, 0) for output in logging_outputs)
                metrics.log_scalar(key, total / sample_size / math.log(2), sample_size, round=3)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def _unsmoothed(model: Model) -> int:
    """Smoothing would train an imported model's silent rows to speak, and with them a tied start embedding."""
    spec = getattr(model, "spec", None)
    return SILENT_ROWS if spec and spec.family else 0


def _smoothed_loss(log_probs: Tensor, targets: Tensor, smoothing: float, unsmoothed: int) -> tuple[Tensor, Tensor]:
    """Return fairseq's smoothed and plain loss, over the vocabulary without its first `unsmoothed` tokens."""
    if not unsmoothed:
        return label_smoothed_nll_loss(log_probs, targets, smoothing, PAD)
    columns = (targets - unsmoothed).clamp(min=0)
    losses = label_smoothed_nll_loss(log_probs[..., unsmoothed:], columns, smoothing, reduce=False)
    smoothed, plain = (loss.masked_fill(targets.eq(PAD), 0).sum() for loss in losses)
    return smoothed, plain


def _targets(sample: Sample, decoder: str) -> dict[str, Tensor]:
    """Each loss term of one decoder, as the targets that it covers. Other places hold padding."""
    if decoder != "target":
        return {decoder: sample["neighbours"][decoder]}
    target, is_context = sample["target"], sample.get("context_mask")
    if is_context is None:
        return {"target": target}
    return {"target": target.masked_fill(is_context, PAD), "context": target.masked_fill(~is_context, PAD)}
