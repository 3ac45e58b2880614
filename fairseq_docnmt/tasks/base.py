"""What our tasks share: data folders, stand-alone checkpoints, parents, and training that resumes exactly."""

import re
import sys
from argparse import ArgumentParser
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.criterions import FairseqCriterion
from fairseq.data import EpochBatchIterator, FairseqDataset
from fairseq.dataclass.configs import CheckpointConfig
from fairseq.optim import FairseqOptimizer
from fairseq.quantization_utils import quantize_model_scalar
from fairseq.tasks.translation import TranslationTask
from fairseq.trainer import Trainer
from omegaconf import DictConfig

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, widen_on_loading
from fairseq_docnmt.checkpoints.corrections import require_target_language
from fairseq_docnmt.checkpoints.files import require_undamaged
from fairseq_docnmt.checkpoints.record import Record, record_of, specification_of, task_state
from fairseq_docnmt.checkpoints.settings import make_safe
from fairseq_docnmt.commands.allowed_flags import refuse_unworkable_flags
from fairseq_docnmt.commands.launch import require_joined, shard_of
from fairseq_docnmt.commands.typed_flags import was_typed
from fairseq_docnmt.corpus.path_lists import split_paths
from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy, StepResult
from fairseq_docnmt.data.batches import BatchFormat, Sample
from fairseq_docnmt.data.dataset import DocumentDataset, with_examples
from fairseq_docnmt.data.folder import DataFolder, Split
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.flags import DocumentConfig, add_special_flags, paired, repeated
from fairseq_docnmt.models.document_model import can_train_packed
from fairseq_docnmt.models.factory import Settings, architecture_of, build_model, require_precision, specify
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.process import keep_few_kernels, tune_process
from fairseq_docnmt.specification.model import ModelSpec
from fairseq_docnmt.tasks.splits import no_references, require_boundaries, upsampled
from fairseq_docnmt.training.fused_adam import step_fused
from fairseq_docnmt.training.hydra_models import as_on_the_command_line
from fairseq_docnmt.training.recomputing import recompute_activations
from fairseq_docnmt.training.run import TrainingRun, diverged
from fairseq_docnmt.training.settings import flat_settings
from fairseq_docnmt.training.updates import UpdatePath


class DocumentTask(TranslationTask):
    cfg: DocumentConfig
    translates: bool

    def __init__(self, cfg: DocumentConfig, languages: Languages | None, has_own_model: bool = False) -> None:
        super().__init__(cfg, None, None)
        self.command = fairseq_fixes.command_config(cfg)
        self.formats: list[BatchFormat] = []
        """The batch format of each model that this task has built."""
        self.has_own_model = has_own_model
        """Whether the task was read from a model's checkpoint, or has made a new model. Its batches are then that
        model's input. Otherwise they hold bare sentences, from which each member of an ensemble makes its own."""
        self._spec = ModelSpec()
        self.run: TrainingRun | None = None
        self.updates: UpdatePath | None = None
        self._next_record: Record | None = None
        self._languages: Languages | None = None
        if languages:
            self._adopt(languages)

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        add_special_flags(parser, getattr(cls, "__dataclass"))
        super().add_args(parser)

    @classmethod
    def setup_task(cls, cfg: DocumentConfig, from_checkpoint: bool = False, **kwargs: Any) -> "DocumentTask":
        command = fairseq_fixes.command_config(cfg)
        paths = command.common_eval.path if command and not from_checkpoint else None
        if paths and split_paths(paths) != utils.split_paths(paths):
            raise UserError(
                f"fairseq splits --path {paths} at each colon. Link to it under another name, or use `docnmt translate`."
            )
        if command and not from_checkpoint:
            refuse_unworkable_flags(flat_settings(command, ("common", "dataset", "generation", "task")))
            # fairseq's search for unused dev sets would split the name too.
            command.dataset.ignore_unused_valid_subsets |= split_paths(cfg.data) != utils.split_paths(cfg.data)
        checkpoints = [Checkpoint(path) for path in split_paths(paths)] if paths else []
        folder = split_paths(cfg.data)[0]
        # A checkpoint stands alone, so decoding needs the folder only for the sentences in it.
        languages = next((checkpoint.languages for checkpoint in checkpoints if checkpoint.languages), None)
        if any(Path(folder).glob("dict.*.txt")) or not (languages or from_checkpoint):
            in_folder = cls.read_languages(DataFolder(folder), cfg, languages)
            languages = languages if languages and in_folder.source.pipeline is None else in_folder
            for checkpoint in checkpoints:
                checkpoint.check_fits(in_folder, folder)
        for checkpoint in checkpoints:
            require_undamaged(checkpoint.path)
            require_target_language(checkpoint.record, checkpoint)
            checkpoint.check_fits(languages, checkpoints[0])  # type: ignore[arg-type]
        if languages and languages.source.can_grow:
            # Each checkpoint and folder may have added its own tokens to the imported vocabulary.
            folders = [] if from_checkpoint else [*split_paths(cfg.data)[1:], *repeated(cfg.replay)]
            others = [*(c.languages for c in checkpoints), *(cls.read_languages(DataFolder(f), cfg) for f in folders)]
            languages = reduce(Languages.joined, filter(None, others), languages)
        return cls(cfg, languages, has_own_model=from_checkpoint)

    @classmethod
    def read_languages(cls, folder: DataFolder, cfg: DocumentConfig, of_model: Languages | None = None) -> Languages:
        """`of_model` are those of the checkpoint that is to decode the folder."""
        raise NotImplementedError

    @property
    def languages(self) -> Languages:
        if self._languages is None:
            raise UserError(f"The data folder {self.cfg.data} does not exist, and the checkpoint has no dictionaries.")
        return self._languages

    def specify_new_model(self, settings: Settings) -> ModelSpec:
        """What the command's flags ask for. A loaded model takes its specification from its checkpoint."""
        return specify(settings)

    def finish_model(self, model: Model, from_checkpoint: bool) -> None:
        """Check or adjust a model that has been built, but has no weights of its own yet."""

    # Checkpoints

    def state_dict(self) -> dict[str, Record]:
        return task_state(self.languages, self._spec, **(self.run.to_record() if self.run else {"lineage": []}))

    def load_state_dict(self, state_dict: dict[str, Record]) -> None:
        """fairseq calls this for each member of an ensemble, just before it builds that member."""
        self._next_record = record_of(state_dict)
        if self._next_record:
            languages = Languages.from_state(self._next_record["languages"])
            if self._languages:
                languages.require_same(self._languages, "The checkpoint", self.cfg.data)
                joined = self._languages.joined(languages)
                if self.formats:  # It is too late to add tokens.
                    joined.require_same(self._languages, "This checkpoint", "those before it", exactly=True)
                self._adopt(joined)
            else:
                self._adopt(languages)

    # Models

    def build_model(self, cfg: Settings, from_checkpoint: bool = False) -> Model:
        record, self._next_record = self._next_record, None
        if from_checkpoint:
            make_safe(cfg)
            self._spec = spec = specification_of(record, cfg)
        else:
            if self.command:
                require_joined()
            cfg = as_on_the_command_line(cfg, self.command)
            self.run = TrainingRun(self.cfg, self.command, self.languages, architecture_of(cfg))
            self._spec = spec = self.run.specify(cfg, self.specify_new_model)
        if spec.translates != self.translates:
            other = "context_prediction" if self.translates else "document_translation"
            raise UserError(f"{architecture_of(cfg)} does not belong to this task. Use --task {other}.")
        self._require_precision(spec)
        model = quantize_model_scalar(build_model(cfg, spec, self.languages, is_stored=from_checkpoint), cfg)
        pads_target_left = self.cfg.left_pad_target and not from_checkpoint  # Decoding has no such padding.
        if pads_target_left and spec.parts is None:
            raise UserError(f"{architecture_of(cfg)} would read the padding of --left-pad-target as text. Drop it.")
        padding = {"left_pad_source": self.cfg.left_pad_source, "left_pad_target": pads_target_left}
        model.batch_format = replace(model.batch_format, pad_to_multiple=self.cfg.required_seq_len_multiple, **padding)
        if record and spec.family:
            widen_on_loading(model, Languages.from_state(record["languages"]), self.languages)
        self.finish_model(model, from_checkpoint)
        self.formats.append(model.batch_format)
        if self.run and not from_checkpoint:
            self.has_own_model = True
            self.run.start(model)
            recompute_activations(model)
            self.updates = UpdatePath(self.cfg, self.command)
            model.trains_packed = self.updates.is_packed and can_train_packed(model)
        return model

    def _require_precision(self, spec: ModelSpec) -> None:
        # A task that was read from a checkpoint has the settings of its training, not those of this command.
        common = self.command.common if self.command and (self.run or not self.has_own_model) else None
        if was_typed("--fp16") if common is None else common.fp16 or (self.run and common.amp):
            require_precision(spec, torch.float16)
            if self.run and spec.context.window:
                raise UserError("--fp16 and --amp do not work with a window. Use --autocast-bf16 in their place.")

    def max_positions(self) -> tuple[int, int]:
        """What is left for a sentence once it is framed."""
        source, target = zip(super().max_positions(), *(form.budget[:2] for form in self.formats), strict=True)
        return min(source), min(target)

    def build_criterion(self, cfg: DictConfig, from_checkpoint: bool = False) -> FairseqCriterion:
        criterion = super().build_criterion(cfg, from_checkpoint)
        is_ours = isinstance(criterion, MultiDecoderCrossEntropy)
        if not is_ours and any(batch_format.context.predicts for batch_format in self.formats):
            raise UserError(
                "This criterion would leave the model's extra decoders untrained. "
                "Use --criterion multi_decoder_cross_entropy."
            )
        if self.run and self.command:
            self._choose_best_metric(self.command.checkpoint, has_terms=is_ours)
        return criterion

    def _choose_best_metric(self, settings: CheckpointConfig, has_terms: bool) -> None:
        context = self.formats[-1].context
        has_other_terms = has_terms and bool(context.predicts or context.concat_target)
        if settings.best_checkpoint_metric == "loss" and self.translates and has_other_terms:
            settings.best_checkpoint_metric = "target_loss"
        if settings.best_checkpoint_metric == "bleu":
            if not self.cfg.eval_bleu:
                raise UserError("--best-checkpoint-metric bleu needs BLEU to be computed. Add --eval-bleu.")
            settings.maximize_best_checkpoint_metric = True

    # Data

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        is_training = self.run is not None and split == self.cfg.train_subset
        paths = split_paths(self.cfg.data)
        folder = DataFolder(paths[(epoch - 1) % len(paths)] if split == self.cfg.train_subset else paths[0])
        if len(paths) > 1:
            self.languages.require_same(self.read_languages(folder, self.cfg), paths[0], folder.path)
        parts = folder.load_parts(split, self.languages, combine=combine, impl=self.cfg.dataset_impl)
        sentences = Split.concatenate(parts)
        if self.translates and sentences.target is None and self._needs_references:
            raise no_references(folder, split, self.languages)
        contexts = [batch_format.context for batch_format in self.formats]
        if any(context.needed_to_train if self.run else context.needed_to_translate for context in contexts):
            require_boundaries(folder, split, sentences, is_training)
        replayed = self._replayed(split) if is_training else []
        parts += [part for part, _ in replayed]
        whole = Split.concatenate(upsampled(parts, self.cfg) if is_training and combine else parts)
        if self.cfg.truncate_source:
            whole = whole.truncated(self.max_positions()[0])
        dataset = self.make_dataset(whole, is_training)
        dataset.replayed = [(len(part.source), share) for part, share in replayed]
        self.datasets[split] = dataset
        if self.run and is_training:
            self.run.stage["sentences"] = len(sentences.source)

    @property
    def _needs_references(self) -> bool:
        search = self.command.generation if self.command else None
        is_forced = bool(search and (search.score_reference or search.prefix_size))
        return self.has_own_model or is_forced or self.cfg.reference_context

    def has_sharded_data(self, split: str) -> bool:
        return len(split_paths(self.cfg.data)) > 1

    def _replayed(self, split: str) -> list[tuple[Split, float]]:
        parts = []
        for path, share in paired(self.cfg, "replay", "replay_share", "0.1"):
            if not re.fullmatch(r"\d*\.?\d+(e-\d+)?", share) or not 0 <= float(share) <= 1:
                raise UserError(f"--replay-share is a number from 0 to 1, not {share}.")
            folder = DataFolder(path)
            self.languages.require_same(self.read_languages(folder, self.cfg), self.cfg.data, path)
            parts.append((folder.load_split(split, self.languages, combine=True), float(share)))
        return parts

    def make_dataset(self, sentences: Split, is_training: bool) -> DocumentDataset:
        plain = BatchFormat(left_pad_source=self.cfg.left_pad_source, left_pad_target=self.cfg.left_pad_target)
        depth = max((batch_format.context.depth for batch_format in self.formats), default=0)
        latest = self.formats[-1] if self.formats else plain
        batch_format = latest if self.has_own_model else latest.unframed
        dataset = DocumentDataset(sentences, batch_format, is_training=is_training, depth=depth)
        dataset.rounds_lengths = is_training and self.cfg.cuda_graphs
        return dataset

    def get_batch_iterator(self, dataset: FairseqDataset, *args: Any, **kwargs: Any) -> EpochBatchIterator:
        # Any other multiple drops the last batch, which holds the longest sentences (#5036).
        kwargs["required_batch_size_multiple"] = 1
        # Batches made anew for each epoch are the same whether or not the run was resumed.
        kwargs["update_epoch_batch_itr"] = self.run is not None and dataset is self.datasets.get(self.cfg.train_subset)
        if self.command and not self.has_own_model:
            kwargs |= shard_of(self.command, len(dataset)) if isinstance(dataset, DocumentDataset) else {}
        if isinstance(dataset, DocumentDataset):
            dataset.least_batches = kwargs.get("num_shards", 1)
            dataset.counts_tokens = kwargs.get("max_tokens") is not None
        batches = super().get_batch_iterator(dataset, *args, **kwargs)
        if kwargs["update_epoch_batch_itr"]:
            # A worker that outlives its epoch is only ended by the garbage collector, after waiting five seconds.
            batches.persistent_workers = batches.reuse_dataloader = False
        return batches

    def filter_indices_by_size(
        self,
        indices: np.ndarray,
        dataset: FairseqDataset,
        max_positions: tuple[int, int] | None = None,
        ignore_invalid_inputs: bool = False,
    ) -> np.ndarray:
        kept = super().filter_indices_by_size(indices, dataset, max_positions, ignore_invalid_inputs=True)
        if len(kept) == 0 and self.run:
            raise UserError(f"Every sentence is longer than the limit of {max_positions} tokens. Raise --max-tokens.")
        if len(kept) < len(indices) and not (ignore_invalid_inputs and len(kept)) and self.run is None:
            raise UserError(
                f"Sentence {np.setdiff1d(indices, kept)[0] + 1} is longer than the model's {max_positions} tokens. Use "
                "`docnmt translate`, which splits it, or --skip-invalid-size-inputs-valid-test, which leaves it out."
            )
        return kept

    # Training

    def parent_to_continue(self) -> Checkpoint | None:
        return self.run.continued if self.run else None

    def after_loading(self, trainer: Trainer, batches: EpochBatchIterator) -> None:
        if self.run:
            self.run.after_loading(trainer, batches)

    def begin_epoch(self, epoch: int, model: Model) -> None:
        tune_process()
        keep_few_kernels()
        if self.run:
            self.run.begin_epoch(epoch)

    def train_step(
        self,
        sample: Sample,
        model: Model,
        criterion: FairseqCriterion,
        optimizer: FairseqOptimizer,
        update_num: int,
        ignore_grad: bool = False,
    ) -> StepResult:
        # After gradients overflow, fairseq runs the step again from its handler, and ends in a bare StopIteration.
        if isinstance(error := sys.exc_info()[1], FloatingPointError):
            if "inconsistent between workers" in str(error) and not re.search(r"= +-?(nan|inf)", str(error)):
                raise UserError(
                    f"The workers' gradients differ at update {update_num + 1}, although they are finite. Each worker "
                    "needs the same code, data and flags; if they have them, try --ddp-backend legacy_ddp."
                ) from None
            raise diverged(update_num + 1, str(error).rstrip(".")) from None
        if self.updates and self.cfg.cuda_graphs:
            return self.updates.graphed(model, criterion)(sample, ignore_grad)
        criterion = self.updates.with_precision(criterion, model) if self.updates else criterion
        return super().train_step(sample, model, criterion, optimizer, update_num, ignore_grad)

    def valid_step(self, sample: Sample, model: Model, criterion: FairseqCriterion) -> StepResult:
        wanted = getattr(model, "batch_format", None)
        if wanted and sample.get("batch_format", wanted) != wanted:
            device = sample["id"].device
            collated = utils.apply_to_sample(lambda ids: ids.to(device), wanted.collate(sample["examples"]))
            sample = {**sample, **with_examples(collated, sample["examples"], wanted)}
        return super().valid_step(sample, model, criterion)

    def optimizer_step(self, optimizer: FairseqOptimizer, model: Model, update_num: int) -> None:
        if not (self.updates and self.updates.fuses_adam and step_fused(optimizer)):
            super().optimizer_step(optimizer, model, update_num)
        if self.run:
            self.run.count_update(update_num + 1)

    def post_save(self, path: str, updates: int) -> None:
        if self.run:
            self.run.after_saving(path, updates)

    def post_validate(self, model: Model, stats: dict[str, float], aggregator: object) -> None:
        if self.run and self.command:
            self.run.record_validation(stats)

    def _adopt(self, languages: Languages) -> None:
        self._languages = languages
        self.src_dict, self.tgt_dict = languages.source.dictionary, languages.output.dictionary
        self.cfg.source_lang = languages.source.language
        self.cfg.target_lang = languages.target.language if languages.target else None
