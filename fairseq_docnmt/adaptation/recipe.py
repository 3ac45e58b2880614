"""The training flags that suit a parent, a text, a machine and a time."""

import math
from dataclasses import dataclass

import torch

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.modules.products import processor

_RANK = 64
_LARGE = 100_000_000
"""From so many weights, a Transformer of any origin gets adapters."""
_PASSES_WITHOUT_DROPOUT = 1.5
_BASE_WIDTH = 256
_SAVES = 10
_TRAINED_A_VALIDATION = 10
"""The least tokens to train on for each that is validated, since every save validates."""
_FILLED = 0.9
"""The share of a batch's limit that its target tokens take."""
_ENOUGH_UPDATES, _MOST_EPOCHS = 200, 12
"""A small text is read more often, to give the optimiser so many steps."""


@dataclass(frozen=True)
class Recipe:
    parent: Checkpoint
    on_gpu: bool

    @property
    def uses_adapters(self) -> bool:
        if self.parent.spec.parts is None:
            return False
        tensors = {weight.data_ptr(): weight.numel() for weight in self.parent.weights.values()}
        return bool(self.parent.spec.family) or sum(tensors.values()) >= _LARGE

    @property
    def uses_bfloat16(self) -> bool:
        """Whether the processor computes in it, and the model's products are wide enough to gain."""
        has_it = any(processor().get(name) for name in ("avx512_bf16", "amx_bf16"))
        return has_it and self.uses_adapters and not self.on_gpu

    def tokens_a_second(self, when_scoring: float) -> float:
        """Estimate the speed of training from that of a forward pass."""
        return when_scoring / (1.8 if self.uses_adapters else 3.0)

    def flags(self, tokens: int, dev_tokens: int, tokens_that_fit: float, seconds: float) -> list[str]:
        """Return the flags for a text of so many target tokens, apart from its paths."""
        epochs = 5 if self.uses_adapters else _MOST_EPOCHS
        batch = self._batch(min(tokens_that_fit, epochs * tokens))
        an_epoch = math.ceil(tokens / (_FILLED * batch))
        most = max(epochs * an_epoch, min(_ENOUGH_UPDATES, _MOST_EPOCHS * an_epoch))
        expected = max(1, min(most, round(tokens_that_fit / (_FILLED * batch))))
        between_saves = math.ceil(max(expected / _SAVES, dev_tokens * _TRAINED_A_VALIDATION / batch))
        settings = {
            "--task": "document_translation",
            **self._model(passes=expected / an_epoch),
            "--criterion": "multi_decoder_cross_entropy",
            "--optimizer": "adam",
            "--adam-betas": "(0.9,0.98)",
            "--lr-scheduler": "timed_decay",
            "--warmup-updates": min(200, expected // 15 + 1),
            "--max-update": most,
            "--stop-time-hours": f"{seconds / 3600:.5f}",
            "--max-tokens": batch,
            # Saves and validations go by updates alone, since an epoch may last seconds or hours.
            **dict.fromkeys(("--save-interval-updates", "--validate-interval-updates"), between_saves),
            **dict.fromkeys(("--save-interval", "--validate-interval"), most + 1),
            "--keep-interval-updates": 1,
            "--num-workers": 0,
            "--log-format": "json",
            "--log-interval": 5,
        }
        switches = ["--no-epoch-checkpoints", "--skip-invalid-size-inputs-valid-test"]
        switches += ["--autocast-bf16"] * self.uses_bfloat16
        switches += ["--distributed-world-size", "1"] if self.on_gpu else ["--cpu"]
        return [*(str(word) for setting in settings.items() for word in setting), *switches]

    def _batch(self, tokens_to_read: float) -> int:
        """A short run gains more from many small steps than from a few efficient ones."""
        largest = 4000 if self.on_gpu else 1500
        return int(min(largest, max(500, round(tokens_to_read / 400, -2))))

    def _model(self, passes: float) -> dict[str, object]:
        if self.uses_adapters:
            # Dropout costs time, and pays only once adapters see a pair again.
            dropout = 0.1 if passes > _PASSES_WITHOUT_DROPOUT else 0
            return {"--arch": "sentence_transformer", "--lora-rank": _RANK, "--lr": "3e-3", "--dropout": dropout}
        is_transformer = self.parent.spec.parts is not None
        width = self.parent.weights["encoder.embed_tokens.weight"].size(1)
        return {
            "--arch": "sentence_transformer" if is_transformer else "fconv_chained",
            "--lr": f"{1.5e-3 * min(1, _BASE_WIDTH / width):.2g}",
            "--dropout": 0.1,
            "--label-smoothing": 0.1,
            "--clip-norm": 1 if is_transformer else 0.1,
        }


def has_gpu(cpu: bool) -> bool:
    return torch.cuda.is_available() and not cpu
