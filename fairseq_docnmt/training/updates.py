"""How an update is computed: fairseq's way, or one of the faster ones."""

from collections.abc import Callable

import torch
from fairseq.criterions import FairseqCriterion
from fairseq.dataclass.configs import FairseqConfig

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy, StepResult
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.flags import DocumentConfig
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.training.graphed_steps import GraphedSteps


class UpdatePath:
    def __init__(self, config: DocumentConfig, command: FairseqConfig | None) -> None:
        if config.training_path not in ("auto", "packed", "stock"):
            raise UserError(f"--training-path is auto, packed or stock, not {config.training_path}.")
        self.config, self._max_tokens = config, command and command.dataset.max_tokens
        self._graphed: GraphedSteps | None = None
        scales_loss = bool(command and (command.common.fp16 or command.common.amp))
        is_asked_for = config.training_path == "packed" or config.cuda_graphs
        self.is_packed = is_asked_for or (config.training_path == "auto" and not scales_loss)
        self.fuses_adam = self.is_packed or config.fused_adam
        if scales_loss and (is_asked_for or config.autocast_bf16):
            raise UserError(
                "--fp16 and --amp work only on the stock training path. Use --autocast-bf16 in their place."
            )
        distributed = command.distributed_training if command and config.cuda_graphs else None
        if (
            distributed
            and distributed.distributed_world_size > 1
            and distributed.ddp_backend not in ("legacy_ddp", "no_c10d")
        ):
            raise UserError("--cuda-graphs on several devices needs --ddp-backend legacy_ddp.")

    def with_precision(self, criterion: FairseqCriterion, model: Model) -> Callable[..., StepResult]:
        if not self.config.autocast_bf16:
            return criterion
        device = next(model.parameters()).device.type
        return torch.autocast(device, torch.bfloat16, cache_enabled=not self.config.cuda_graphs)(criterion)

    def graphed(self, model: Model, criterion: FairseqCriterion) -> GraphedSteps:
        if not (isinstance(criterion, MultiDecoderCrossEntropy) and model.trains_packed):
            raise UserError("--cuda-graphs trains this plugin's models with multi_decoder_cross_entropy. Drop it.")
        if self._graphed is None:
            self._graphed = GraphedSteps(model, criterion, self.with_precision(criterion, model), self._max_tokens)
        return self._graphed
