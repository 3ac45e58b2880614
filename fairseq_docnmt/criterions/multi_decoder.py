"""The loss of Zhang et al. (2020): target + mu * previous + lambda * next (equations 1 and 2)."""

import math
from dataclasses import dataclass, field
from typing import Any, Optional

import torch
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion, label_smoothed_nll_loss
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from omegaconf import II

from fairseq_docnmt.errors import UserError

TERMS = ("target", "prev", "next")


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
    sentence_avg: bool = II("optimization.sentence_avg")


@register_criterion("multi_decoder_cross_entropy", dataclass=MultiDecoderConfig)
class MultiDecoderCrossEntropy(FairseqCriterion):
    """Each term is a sum over tokens. The trainer divides the total by the number of target tokens (in pre-training,
    of the current sentences' tokens). Each term is logged over that same number, so they add up to the logged loss."""

    def __init__(
        self,
        task: Any,
        label_smoothing: float = 0.0,
        prev_weight: float | None = None,
        next_weight: float | None = None,
        sentence_avg: bool = False,
    ) -> None:
        super().__init__(task)
        self.label_smoothing, self.sentence_avg = label_smoothing, sentence_avg
        self.given_weights = {"prev": prev_weight, "next": next_weight}
        if any(weight is not None and weight < 0 for weight in self.given_weights.values()):
            raise UserError("A loss term's weight cannot be negative. Use 0 to turn the term off.")

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> tuple[torch.Tensor, int, dict]:
        terms = self._terms(model, sample)
        loss = torch.stack([self._weight(name, terms) * smoothed for name, (smoothed, _) in terms.items()]).sum()
        sample_size = sample["nsentences"] if self.sentence_avg else sample["ntokens"]
        logging_output = {
            "loss": loss.detach(),
            "nll_loss": torch.stack([terms[name][1] for name in (["target"] if "target" in terms else terms)])
            .mean()
            .detach(),
            "ntokens": sample["ntokens"],
            "nsentences": sample["nsentences"],
            "sample_size": sample_size,
            **{f"{name}_loss": smoothed.detach() for name, (smoothed, _) in terms.items()},
        }
        return loss, sample_size, logging_output

    def _weight(self, name: str, terms: dict[str, Any]) -> float:
        given = self.given_weights.get(name)
        if given is not None:
            return given
        if name == "target" or "target" not in terms:
            return 1.0
        return 0.3 if name == "next" and "prev" in terms else 0.5

    def _terms(self, model: Any, sample: dict[str, Any]) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
        """The smoothed and the plain loss of each decoder."""
        output = model(**sample["net_input"])
        log_probs = {} if sample["target"] is None else {"target": model.get_normalized_probs(output, log_probs=True)}
        targets = {"target": sample["target"], **sample.get("neighbours", {})}
        for name in sample.get("neighbours", {}):
            log_probs[name] = output[1]["neighbours"][name].float().log_softmax(-1)
        return {
            name: label_smoothed_nll_loss(values, targets[name], self.label_smoothing, self.padding_idx)
            for name, values in log_probs.items()
        }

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
