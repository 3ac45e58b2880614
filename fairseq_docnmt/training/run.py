"""What one `fairseq-train` call remembers: where its model came from, how far it is, and each validation."""

import json
import logging
import math
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq.data import EpochBatchIterator
from fairseq.dataclass.configs import FairseqConfig
from fairseq.trainer import Trainer

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.atomic import write_text
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.checkpoints.compatibility import require_same_layout
from fairseq_docnmt.checkpoints.parents import Parent, modules_of, parent_languages
from fairseq_docnmt.checkpoints.record import Origin, Record, Stage
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.flags import DocumentConfig, paired, repeated
from fairseq_docnmt.models.factory import Settings, vocabulary_of
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.adapters import add_adapters, stored_new_rows
from fairseq_docnmt.specification.model import ModelSpec
from fairseq_docnmt.training.inheritance import take_layout, take_specification
from fairseq_docnmt.training.reloading import Reloaded
from fairseq_docnmt.training.resuming import Resumption, Start
from fairseq_docnmt.training.save_folder import VALIDATIONS_FILE

logger = logging.getLogger(__name__)

_DIVERGED_AT = 3
"""Times the loss of guessing uniformly."""


def diverged(update: int, sign: str) -> UserError:
    return UserError(
        f"Training diverged at update {update}: {sign}. Lower --lr, lengthen --warmup-updates or set --clip-norm, and "
        "use a new --save-dir."
    )


class TrainingRun:
    """`command` is fairseq-train's whole configuration, or None when a program builds the task itself."""

    def __init__(self, config: DocumentConfig, command: FairseqConfig, languages: Languages, arch: str) -> None:
        self.config, self.command, self.languages = config, command, languages
        self.ancestors: list[Stage] = []
        self.stage: Stage = {
            "id": uuid.uuid4().hex,
            "arch": arch,
            "data": config.data,
            "languages": languages.name,
            "parents": repeated(config.init_from),
            "replay": repeated(config.replay),
            "updates": 0,
            "epochs": 0,
            "epoch_seconds": [],
        }
        self.frozen: list[str] = []
        self.validations: list[dict[str, Any]] = []
        self.origin: Origin | None = None
        self.inherited_window, self._has_begun = 0, False
        self._clock, self._validated_sets = time.monotonic(), 0
        self._resumption = Resumption(config, command, languages) if command else None
        if self._resumption and command.distributed_training.distributed_rank == 0 and not command.checkpoint.no_save:
            self._resumption.folder.lock()
        self._earlier, self._loaded_by_fairseq = self._resumption.start() if self._resumption else Start()
        self._parents = [] if self._earlier else self._read_parents()
        self.continued = self._parent_to_continue() if config.keep_optimizer and not self._earlier else None
        if self._loaded_by_fairseq:
            self._check_loaded_by_fairseq(self._loaded_by_fairseq)
            self.ancestors = self._loaded_by_fairseq.lineage
        parents = [*(checkpoint for checkpoint, _ in self._parents), *filter(None, [self._loaded_by_fairseq])]
        self.stage["parent_fingerprints"] = [checkpoint.fingerprint for checkpoint in parents]

    def specify(self, settings: Settings, from_flags: Callable[[Settings], ModelSpec]) -> ModelSpec:
        """The new model's specification. `settings` gain what it takes from its parents."""
        templates = [self._earlier] if self._earlier else [*filter(None, [self._loaded_by_fairseq])]
        templates = templates or [checkpoint for checkpoint, part in self._parents if part == "all"]
        # A resumed run has only its own checkpoint to go by, since the parent may be gone.
        takes_layout = [parent for parent in templates if self.config.init_from or parent.spec.family]
        take_layout(settings, takes_layout, self.languages)
        self.inherited_window = templates[-1].spec.context.window if templates else 0
        spec = take_specification(from_flags(settings), templates)
        self.origin = next((parent.origin for parent in reversed(templates) if parent.origin), None)
        if self.config.lora_rank < 0 or (self.config.lora_rank and spec.parts is None):
            raise UserError("--lora-rank is a rank of 1 or more, and works on Transformers only.")
        return replace(spec, lora_rank=self.config.lora_rank)

    def start(self, model: Model) -> None:
        """Pick up an earlier call of the same run, or else take the parents' weights."""
        if self._earlier:
            self.frozen = self._earlier.record["frozen"] if self._earlier.record else []
            new_rows = stored_new_rows(self._earlier.weights)
        else:
            new_rows = self._inherit(model, vocabulary_of(model.spec, self.languages))
        parameters = dict(model.named_parameters())
        for name in parameters.keys() & self.frozen:
            parameters[name].requires_grad_(False)
        if model.spec.lora_rank:
            own_rows = {name: rows for name, rows in new_rows.items() if name in parameters}
            add_adapters(model, model.spec.lora_rank, own_rows)
        if self._earlier:
            self._resume(self._earlier, model)
        if self._loaded_by_fairseq:
            self._require_same_weights(self._loaded_by_fairseq, model)
        self._parents = []  # Their weights are no longer needed.

    def after_loading(self, trainer: Trainer, batches: EpochBatchIterator) -> None:
        """fairseq has now loaded the checkpoint that this call starts from, if there is one."""
        earlier, other = self._earlier, self._loaded_by_fairseq or self.continued
        self._earlier = self._loaded_by_fairseq = self.continued = None
        if self._resumption and earlier:
            keeps_count = not self.command.checkpoint.reset_optimizer
            self._resumption.restore_settings()
            Reloaded(trainer, batches, earlier, earlier.updates * keeps_count).go_on()
        elif self._resumption and other:
            theirs, ours = other.lineage[-1].get("fingerprints", {}), self._resumption.data_fingerprints()
            reloaded = Reloaded(trainer, batches, other, trainer.get_num_updates())
            reloaded.branch_off(has_same_dev_set=theirs.get("valid") == ours.get("valid"))

    def begin_epoch(self, epoch: int) -> None:
        if self._resumption and not self._has_begun:
            self.stage["fingerprints"] = self._resumption.data_fingerprints()
        self._has_begun = True
        if self.command and epoch == self.command.optimization.max_epoch:
            self.command.checkpoint.save_interval = 1  # Or the epochs since the last multiple would be lost.
        self.stage["epochs"] = epoch
        self.stage["epoch_seconds"] += [0.0] * (epoch - len(self.stage["epoch_seconds"]))
        self._clock = time.monotonic()

    def count_update(self, updates: int) -> None:
        now = time.monotonic()
        self.stage["updates"] = updates
        if self.stage["epoch_seconds"]:
            self.stage["epoch_seconds"][-1] += now - self._clock
        self._clock = now

    def after_saving(self, path: str, updates: int) -> None:
        if self._resumption:
            self._resumption.folder.keep_numbered(path, self.stage["epochs"], updates)

    def record_validation(self, stats: dict[str, float]) -> None:
        subsets = self.command.dataset.valid_subset.split(",")
        losses = {key: float(stats[key]) for key in stats if key.endswith(("loss", "bleu")) and "best" not in key}
        per_token = losses.get("nll_loss", 0.0 if self.command.optimization.sentence_avg else losses["loss"])
        if not per_token <= _DIVERGED_AT * math.log2(len(self.languages.output.dictionary)):
            raise diverged(
                self.stage["updates"], f"the dev loss is {per_token:.1f} bits a token, far worse than guessing"
            )
        subset, seconds = subsets[self._validated_sets % len(subsets)], round(sum(self.stage["epoch_seconds"]), 2)
        progress = {"epoch": self.stage["epochs"], "updates": self.stage["updates"], "train_seconds": seconds}
        self.validations.append({"subset": subset, **progress, **losses})
        self._validated_sets += 1
        if self.command.distributed_training.distributed_rank == 0:
            lines = "".join(json.dumps(validation) + "\n" for validation in self.validations)
            write_text(Path(self.command.checkpoint.save_dir, VALIDATIONS_FILE), lines)
        self._clock = time.monotonic()

    def to_record(self) -> Record:
        seconds = list(filter(None, self.stage["epoch_seconds"]))  # Those of a run that this one goes on with are 0.
        stage = {**self.stage, "seconds_per_epoch": sum(seconds) / len(seconds) if seconds else None}
        return {
            "lineage": [*self.ancestors, stage],
            "frozen": self.frozen,
            "validations": self.validations,
            "early_stopping": dict(fairseq_fixes.early_stopping_state()),
            "origin": self.origin,
        }

    def _check_loaded_by_fairseq(self, checkpoint: Checkpoint) -> None:
        """fairseq itself loads this file, without moving any row."""
        if self.config.init_from:
            raise UserError(f"fairseq would load {checkpoint} over the weights of --init-from. Keep only --init-from.")
        name = f"{self.config.data} (to change vocabulary, use --init-from)"
        checkpoint.check_fits(self.languages, name, exactly=True)

    def _require_same_weights(self, checkpoint: Checkpoint, model: Model) -> None:
        """Other heads or tying would load without a word, and other modules with a traceback."""
        if any(getattr(self.command.model, f"{stack}_layers_to_keep", None) for stack in ("encoder", "decoder")):
            return  # fairseq prunes the checkpoint to fit.
        stored = checkpoint.build_model(self.languages)
        require_same_layout(stored, model, checkpoint)
        theirs, ours = ({name: w.shape for name, w in each.state_dict().items()} for each in (stored, model))
        if different := [name for name in {**theirs, **ours} if theirs.get(name) != ours.get(name)]:
            raise UserError(
                f"{checkpoint} differs from this model in {modules_of(different)}, and fairseq can only load the same "
                "weights. Give it to --init-from instead."
            )

    def _resume(self, earlier: Checkpoint, model: Model) -> None:
        earlier.check_fits(self.languages, f"{self.config.data} (for a new run, use a new --save-dir)", exactly=True)
        shapes = [{name: w.shape for name, w in weights.items()} for weights in (earlier.weights, model.state_dict())]
        if earlier.record is None:
            self._require_same_weights(earlier, model)
            return
        if shapes[0] != shapes[1] or earlier.spec.context != model.spec.context:
            raise UserError(
                f"{earlier} belongs to another model ({earlier.arch}), so this run cannot resume from it. Use a new "
                "--save-dir, with --init-from to start from its weights."
            )
        require_same_layout(earlier.build_model(), model, earlier)
        *self.ancestors, self.stage = earlier.lineage
        self.validations = earlier.record["validations"]
        settings = self.command.checkpoint
        if not (settings.reset_optimizer or settings.reset_meters):
            fairseq_fixes.early_stopping_state().update(earlier.record["early_stopping"])

    def _read_parents(self) -> list[tuple[Checkpoint, str]]:
        parents = paired(self.config, "init_from", "init_parts", "all")
        if not parents and (self.config.freeze_inherited or self.config.init_dicts or self.config.lora_rank):
            raise UserError("--freeze-inherited, --lora-rank and --init-dicts need a parent. Add --init-from.")
        for _, part in parents:
            if part not in ("all", "embeddings"):
                raise UserError(f"--init-parts is `all` or `embeddings`, not {part!r}.")
        return [(Checkpoint(path), part) for path, part in parents]

    def _parent_to_continue(self) -> Checkpoint:
        if [part for _, part in self._parents] != ["all"]:
            raise UserError("--keep-optimizer goes on with one whole model's run. Name it with one --init-from.")
        parent = self._parents[0][0]
        theirs = parent.lineage[-1].get("fingerprints", {}).get("train")
        if self._resumption and theirs != self._resumption.data_fingerprints()["train"]:
            raise UserError(
                f"{parent} does not record training on the text of {self.config.data}, so its run cannot go on there. "
                "Drop --keep-optimizer."
            )
        return parent

    def _inherit(self, model: Model, vocabulary: Languages) -> dict[str, list[int]]:
        """Returns, for each table of tokens, the rows that no parent has."""
        inherited: set[str] = set()
        new_rows: dict[str, list[int]] = {}
        for checkpoint, part in self._parents:
            parent = Parent(checkpoint, parent_languages(checkpoint, self.languages, self.config.init_dicts))
            inherited |= parent.initialise(model, vocabulary, part, inherited)
            new_rows |= parent.new_rows
            self.ancestors += [stage for stage in checkpoint.lineage if stage not in self.ancestors]
        new = [name for name, _ in model.named_parameters() if name not in inherited]
        if self._parents:
            logger.info(f"newly initialised: {modules_of(new)}")
        if self.config.freeze_inherited and not (new or self.config.lora_rank):
            raise UserError("Every weight is inherited, so --freeze-inherited leaves nothing to train. Drop it.")
        if self.config.freeze_inherited or self.config.lora_rank:
            self.frozen = sorted(inherited)
        return new_rows
