"""The task `document_translation`."""

import json
import logging
from argparse import Namespace
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fairseq.data.encoders import build_tokenizer
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask
from omegaconf import DictConfig
from sacrebleu.metrics import BLEUScore

from fairseq_docnmt.corpus.aligned import references_of
from fairseq_docnmt.corpus.path_lists import split_paths
from fairseq_docnmt.data.batches import Sample
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.folder import DataFolder, Split
from fairseq_docnmt.data.languages import PAD, Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.dev_bleu import DevBleu
from fairseq_docnmt.flags import DocumentConfig, DocumentTranslationConfig, requested_window
from fairseq_docnmt.models.factory import Settings, specify
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.models.window import require_window_fits, set_window
from fairseq_docnmt.process import tune_process
from fairseq_docnmt.search.members import format_of
from fairseq_docnmt.search.reference_scores import ReferenceScorer
from fairseq_docnmt.search.search import USUAL_LIMITS
from fairseq_docnmt.specification.model import ModelSpec
from fairseq_docnmt.tasks.base import DocumentTask
from fairseq_docnmt.translation.generator import DocumentGenerator

logger = logging.getLogger(__name__)

_TARGET_CONTEXT_DROPOUT = 0.1


@dataclass(frozen=True)
class _TextCodec:
    """Our pipelines, in the form of the object that fairseq's commands call `bpe`."""

    languages: Languages

    def encode(self, line: str) -> str:
        return " ".join(self.languages.source.text_pipeline.encode([line])[0])

    def decode(self, tokens: str) -> str:
        return self.languages.output.text_pipeline.decode(tokens.split())


@register_task("document_translation", dataclass=DocumentTranslationConfig)
class DocumentTranslation(DocumentTask):
    """Parallel text with optional document boundaries. Each model gets the neighbours that it asks for."""

    cfg: DocumentTranslationConfig
    translates = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._bleu_sources: dict[str, str] = {}
        """The name of each dataset's split, by its key."""
        self._bleus: dict[str, DevBleu] = {}

    def specify_new_model(self, settings: Settings) -> ModelSpec:
        counts = {"concat_source": self.cfg.concat_source, "concat_target": self.cfg.concat_target}
        spec, window = specify(settings, **counts), requested_window(self.cfg)
        if window is None:
            window = self.run.inherited_window if self.run and spec.parts and not spec.context.needed_to_train else 0
        return replace(spec, context=replace(spec.context, window=window))

    def finish_model(self, model: Model, from_checkpoint: bool) -> None:
        if from_checkpoint:
            set_window(model, requested_window(self.cfg))
        else:
            require_window_fits(model, is_training=True)

    @classmethod
    def read_languages(cls, folder: DataFolder, cfg: DocumentConfig) -> Languages:
        languages = folder.languages(cfg.source_lang, cfg.target_lang)
        if languages.target is None:
            raise UserError(f"{folder.path} holds one language. Use --task context_prediction, or parallel data.")
        return languages

    def build_model(self, cfg: Settings, from_checkpoint: bool = False) -> Model:
        model = super().build_model(cfg, from_checkpoint)
        if self.cfg.eval_bleu:
            self.tokenizer = self._bleu_detokenizer()
            search = json.loads(self.cfg.eval_bleu_args)
            self.sequence_generator = self._generator([model], Namespace(**search), self.cfg.reference_context)
            if isinstance(self.sequence_generator, DocumentGenerator) and not {"max_len_a", "max_len_b"} & set(search):
                for name, limit in USUAL_LIMITS.items():
                    setattr(self.sequence_generator, name, limit)
        return model

    def _bleu_detokenizer(self) -> object:
        if self.cfg.eval_bleu_detok == "space" and not self.cfg.eval_bleu_remove_bpe:
            return _TextCodec(self.languages)
        settings = json.loads(self.cfg.eval_bleu_detok_args)
        return build_tokenizer(Namespace(tokenizer=self.cfg.eval_bleu_detok, **settings))

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        cfg = self.cfg
        if not (cfg.load_alignments or cfg.truncate_source or cfg.num_batch_buckets or cfg.upsample_primary > 1):
            super().load_dataset(split, epoch, combine)
            self._bleu_sources[self.datasets[split].key] = split
        elif any(batch_format.context.needed_to_train for batch_format in self.formats):
            raise UserError(
                "--load-alignments, --truncate-source, --num-batch-buckets and --upsample-primary work only for "
                "models without context. Drop the flag."
            )
        else:
            TranslationTask.load_dataset(self, split, epoch, combine)

    def make_dataset(self, sentences: Split, is_training: bool) -> DocumentDataset:
        dataset = super().make_dataset(sentences, is_training)
        reads_output = any(batch_format.context.output_depth for batch_format in self.formats)
        if is_training:
            given = self.cfg.context_dropout
            dataset.context_dropout = _TARGET_CONTEXT_DROPOUT * reads_output if given is None else given
            if not 0 <= dataset.context_dropout <= 1:
                raise UserError(f"--context-dropout is a chance from 0 to 1, not {given}.")
            dataset.word_dropout = self.cfg.word_dropout
            if not 0 <= dataset.word_dropout < 1:
                raise UserError(f"--word-dropout is a chance from 0 to below 1, not {dataset.word_dropout}.")
            if dataset.word_dropout and not dataset.batch_format.context.source_depth:
                raise UserError("--word-dropout is for models that read earlier sentences. Add context, or drop it.")
        uses_reference = self.cfg.reference_context or bool(self.command and self.command.generation.score_reference)
        dataset.keeps_documents_whole = reads_output and not self.has_own_model and not uses_reference
        return dataset

    def _inference_with_bleu(self, generator: SequenceGenerator, sample: Sample, model: Model) -> BLEUScore:
        if "dataset" in sample and isinstance(self.tokenizer, _TextCodec) and not self.cfg.eval_tokenized_bleu:
            found = self.inference_step(generator, [model], sample)
            lines = [self.languages.output.decode(best["tokens"].tolist()) for best, *_ in found]
            bleu, indices = self._validation_bleu(sample["dataset"]), sample["id"].tolist()
            if self.cfg.eval_bleu_print_samples:
                logger.info(f"example hypothesis: {lines[0]}\nexample reference: {bleu.references[0][indices[0]]}")
            return bleu.of_batch(indices, lines)
        if "context_mask" in sample:
            sample = {**sample, "target": sample["target"].masked_fill(sample["context_mask"], PAD)}
        return super()._inference_with_bleu(generator, sample, model)

    def _validation_bleu(self, key: str) -> DevBleu:
        if key not in self._bleus:
            folder, split = DataFolder(split_paths(self.cfg.data)[0]), DocumentDataset.by_key[key].split
            self._bleus[key] = DevBleu(references_of(folder.rows_of(self._bleu_sources[key], self.languages, split)))
        return self._bleus[key]

    def text_codec(self) -> _TextCodec | None:
        """For fairseq's `from_pretrained`; see `fairseq_fixes`."""
        return _TextCodec(self.languages) if self.languages.output.pipeline else None

    def build_bpe(self, args: DictConfig | None) -> object:
        """The checkpoint's pipeline, unless the user names their own way to undo subwords."""
        stock = super().build_bpe(args)
        if stock or self.languages.output.pipeline is None or (self.command and self.command.common_eval.post_process):
            return stock
        return _TextCodec(self.languages)

    def build_generator(
        self, models: list[Model], args: Settings, seq_gen_cls: type | None = None, **kwargs: Any
    ) -> SequenceGenerator | ReferenceScorer:
        tune_process()
        return self._generator(models, args, self.cfg.reference_context, seq_gen_cls, **kwargs)

    def _generator(
        self, models: list[Model], args: Settings, reference_context: bool, kind: type | None = None, **kwargs: Any
    ) -> SequenceGenerator | ReferenceScorer:
        if kind or getattr(args, "print_alignment", False):
            # These generators give every member the batch as it comes.
            formats = [format_of(model) for model in models]
            if any(form != form.unframed or form.context != formats[0].context for form in formats):
                raise UserError(
                    "--print-alignment does not work with concatenation, windows, imported models or mixed ensembles. "
                    "Drop it."
                )
            return super().build_generator(models, args, kind, **kwargs)
        if getattr(args, "score_reference", False):
            return ReferenceScorer()
        ours = partial(
            DocumentGenerator,
            batch_size=self.command.dataset.batch_size if self.command else None,
            stock=self.cfg.stock_generator,
            int8=self.cfg.int8,
            cuda_graphs=self.cfg.cuda_graphs,
            reference_context=reference_context,
        )
        return super().build_generator(models, args, ours, **kwargs)
