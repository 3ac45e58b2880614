"""What our tasks share: data folders, stand-alone checkpoints, parents, and training that resumes exactly."""

import logging
import re
import sys
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from fairseq import utils
from fairseq.tasks.translation import TranslationTask

from fairseq_docnmt import compat
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, Concatenation, set_up_context
from fairseq_docnmt.checkpoints.settings import make_safe
from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.folder import DataFolder, Split
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.data.stored import FORMAT_VERSION, RECORD_KEY, record_of
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.document_model import can_train_packed
from fairseq_docnmt.tasks.config import DocumentConfig, add_repeatable_flags, paired
from fairseq_docnmt.tasks.fused_adam import step_fused
from fairseq_docnmt.tasks.training_run import DIVERGED, TrainingRun
from fairseq_docnmt.tasks.updates import UpdatePath

logger = logging.getLogger(__name__)


class DocumentTask(TranslationTask):
    cfg: DocumentConfig
    translates: bool

    def __init__(self, cfg: DocumentConfig, languages: Languages | None) -> None:
        super().__init__(cfg, None, None)
        self.command = compat.command_config(cfg)
        self.formats: list[BatchFormat] = []
        """Of each model built so far: one in training, each member in decoding."""
        self.run: TrainingRun | None = None
        self.updates: UpdatePath | None = None
        self._next_record: dict[str, Any] | None = None
        self._languages: Languages | None = None
        if languages:
            self._adopt(languages)
        compat.tune_torch()

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        add_repeatable_flags(parser)
        super().add_args(parser)

    @classmethod
    def setup_task(cls, cfg: DocumentConfig, from_checkpoint: bool = False, **kwargs: Any) -> "DocumentTask":
        command = compat.command_config(cfg)
        paths = command.common_eval.path if command and not from_checkpoint else None
        checkpoints = [Checkpoint(path) for path in utils.split_paths(paths)] if paths else []
        folder = utils.split_paths(cfg.data)[0]
        # A checkpoint stands alone, so decoding needs the folder only for the sentences in it.
        languages = next((checkpoint.languages for checkpoint in checkpoints if checkpoint.languages), None)
        if any(Path(folder).glob("dict.*.txt")) or not (languages or from_checkpoint):
            in_folder = cls.read_languages(DataFolder(folder), cfg)
            languages = languages if languages and in_folder.source.pipeline is None else in_folder
            for checkpoint in checkpoints:
                checkpoint.check_fits(in_folder, folder)
        for checkpoint in checkpoints:
            checkpoint.check_fits(languages, checkpoints[0])  # type: ignore[arg-type]
        return cls(cfg, languages)

    @classmethod
    def read_languages(cls, folder: DataFolder, cfg: DocumentConfig) -> Languages:
        raise NotImplementedError

    @property
    def languages(self) -> Languages:
        if self._languages is None:
            raise UserError(f"The data folder {self.cfg.data} does not exist, and the checkpoint has no dictionaries.")
        return self._languages

    @property
    def concatenation(self) -> Concatenation:
        """Of a model that is to be trained. A checkpoint brings its own."""
        return Concatenation()

    # Checkpoints

    def state_dict(self) -> dict[str, Any]:
        record = {
            "format_version": FORMAT_VERSION,
            "languages": self.languages.to_state(),
            "concat_source": self.concatenation.source,
            "concat_target": self.concatenation.target,
            **(self.run.to_record() if self.run else {"lineage": []}),
        }
        return {RECORD_KEY: record}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """fairseq calls this for each member of an ensemble, just before it builds that member."""
        self._next_record = record_of(state_dict)
        if self._next_record:
            languages = Languages.from_state(self._next_record["languages"])
            if self._languages:
                languages.require_same(self._languages, "The checkpoint", self.cfg.data)
            else:
                self._adopt(languages)

    # Models

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        record, self._next_record = self._next_record, None
        concatenation = Concatenation.of(record) if from_checkpoint else self.concatenation
        if from_checkpoint:
            make_safe(cfg)
        model = self._build_with_vocabulary(cfg, concatenation.vocabulary(self.languages), from_checkpoint)
        if getattr(model, "translates", True) != self.translates:
            other = "context_prediction" if self.translates else "document_translation"
            raise UserError(f"{cfg._name} does not belong to this task. Use --task {other}.")
        set_up_context(
            model,
            self.languages,
            concatenation,
            left_pad_source=self.cfg.left_pad_source,
            left_pad_target=self.cfg.left_pad_target,
            pad_to_multiple=self.cfg.required_seq_len_multiple,
        )
        self.formats.append(model.batch_format)
        model.register_load_state_dict_pre_hook(lambda _, weights, *rest: compat.upgrade_weights(weights))
        if not from_checkpoint:
            self.run = TrainingRun(self.cfg, self.command, self.languages, getattr(cfg, "_name", None) or cfg.arch)
            self.run.start(model, concatenation)
            self.updates = UpdatePath(self.cfg, self.command)
            model.trains_packed = self.updates.is_packed and can_train_packed(model)
        return model

    def _build_with_vocabulary(self, cfg: Any, vocabulary: Languages, from_checkpoint: bool) -> Any:
        self.src_dict, self.tgt_dict = vocabulary.source.dictionary, vocabulary.output.dictionary
        if getattr(cfg, "share_all_embeddings", False) and self.src_dict != self.tgt_dict:
            raise UserError(
                f"--share-all-embeddings needs one dictionary for both languages, but {self.cfg.data} has two. "
                "Prepare it with --joined-dictionary, or drop the flag."
            )
        try:
            return super().build_model(cfg, from_checkpoint)
        finally:
            self._adopt(self.languages)

    def build_criterion(self, cfg: Any, from_checkpoint: bool = False) -> Any:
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

    def _choose_best_metric(self, settings: Any, has_terms: bool) -> None:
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
        paths = utils.split_paths(self.cfg.data)
        folder = DataFolder(paths[(epoch - 1) % len(paths)] if split == self.cfg.train_subset else paths[0])
        if len(paths) > 1:
            self.languages.require_same(self.read_languages(folder, self.cfg), paths[0], folder.path)
        sentences = folder.load_split(split, self.languages, combine=combine, impl=self.cfg.dataset_impl)
        self._require_boundaries(folder, split, sentences, is_training)
        replayed = self._replayed(split) if is_training else []
        dataset = self.make_dataset(Split.concatenate([sentences, *(part for part, _ in replayed)]), is_training)
        dataset.replayed = [(len(part.source), share) for part, share in replayed]
        self.datasets[split] = dataset
        if self.run and is_training:
            self.run.stage["sentences"] = len(sentences.source)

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
        batch_format = self.formats[-1] if self.formats else plain
        if self.command and self.command.common_eval.path:
            # Nothing is predicted in decoding, and the generator adds what each member concatenates.
            context = replace(batch_format.context, predicts=(), concat_source=0, concat_target=0)
            batch_format = replace(batch_format, context=context)
        return DocumentDataset(sentences, batch_format, is_training=is_training, depth=depth)

    def _require_boundaries(self, folder: DataFolder, split: str, sentences: Split, is_training: bool) -> None:
        contexts = [batch_format.context for batch_format in self.formats]
        if sentences.documents.marked.all() or not any(
            context.needed_to_train if self.run else context.needed_to_translate for context in contexts
        ):
            return
        if not sentences.documents.has_boundaries and (is_training or folder.manifest is None):
            raise UserError(
                f"This model needs neighbouring sentences, but {split} in {folder.path} has no document boundaries. "
                "Run `docnmt prepare` on text with a blank line between documents, or with a PREFIX.docids file."
            )
        effect = "its sentences get no neighbours" if is_training else "it counts as one document"
        logger.warning(f"{split} in {folder.path} has text without document boundaries; {effect}")

    def get_batch_iterator(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        # Any other multiple drops the last batch, which holds the longest sentences (#5036).
        kwargs["required_batch_size_multiple"] = 1
        # Batches made anew for each epoch are the same whether or not the run was resumed.
        kwargs["update_epoch_batch_itr"] = self.run is not None and dataset is self.datasets.get(self.cfg.train_subset)
        return super().get_batch_iterator(dataset, *args, **kwargs)

    def filter_indices_by_size(
        self, indices: np.ndarray, dataset: Any, max_positions: Any = None, ignore_invalid_inputs: bool = False
    ) -> np.ndarray:
        kept = super().filter_indices_by_size(indices, dataset, max_positions, ignore_invalid_inputs=True)
        if len(kept) == 0:
            raise UserError(f"Every sentence is longer than the limit of {max_positions} tokens. Raise --max-tokens.")
        if len(kept) < len(indices) and not ignore_invalid_inputs and self.run is None:
            raise UserError(
                f"Sentence {np.setdiff1d(indices, kept)[0] + 1} is longer than the model's {max_positions} tokens. Use "
                "`docnmt translate`, which splits it, or --skip-invalid-size-inputs-valid-test, which leaves it out."
            )
        return kept

    # Training

    def begin_epoch(self, epoch: int, model: Any) -> None:
        if self.run:
            self.run.begin_epoch(epoch)

    def train_step(
        self,
        sample: dict[str, Any],
        model: Any,
        criterion: Any,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> Any:
        # After gradients overflow, fairseq runs the step again from its handler, and ends in a bare StopIteration.
        if isinstance(error := sys.exc_info()[1], FloatingPointError):
            raise UserError(DIVERGED.format(str(error).rstrip("."))) from None
        if self.updates and self.cfg.cuda_graphs:
            return self.updates.graphed(model, criterion)(sample, ignore_grad)
        criterion = self.updates.with_precision(criterion, model) if self.updates else criterion
        return super().train_step(sample, model, criterion, optimizer, update_num, ignore_grad)

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        if not (self.updates and self.updates.is_packed and step_fused(optimizer)):
            super().optimizer_step(optimizer, model, update_num)
        if self.run:
            self.run.count_update(update_num + 1)

    def post_validate(self, model: Any, stats: dict[str, Any], aggregator: Any) -> None:
        if self.run and self.command:
            self.run.record_validation(stats)

    def _adopt(self, languages: Languages) -> None:
        self._languages = languages
        self.src_dict, self.tgt_dict = languages.source.dictionary, languages.output.dictionary
        self.cfg.source_lang = languages.source.language
        self.cfg.target_lang = languages.target.language if languages.target else None
