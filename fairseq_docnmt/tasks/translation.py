"""The task `document_translation`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask

from fairseq_docnmt.checkpoints.checkpoint import Concatenation
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.folder import DataFolder, Split
from fairseq_docnmt.data.languages import PAD, Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.generator import DocumentGenerator
from fairseq_docnmt.search.scorer import ReferenceScorer
from fairseq_docnmt.tasks.base import DocumentTask
from fairseq_docnmt.tasks.config import DocumentConfig, DocumentTranslationConfig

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

    @property
    def concatenation(self) -> Concatenation:
        return Concatenation(self.cfg.concat_source, self.cfg.concat_target)

    @classmethod
    def read_languages(cls, folder: DataFolder, cfg: DocumentConfig) -> Languages:
        languages = folder.languages(cfg.source_lang, cfg.target_lang)
        if languages.target is None:
            raise UserError(f"{folder.path} holds one language. Use --task context_prediction, or parallel data.")
        return languages

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = super().build_model(cfg, from_checkpoint)
        if self.cfg.eval_bleu and self.cfg.eval_bleu_detok == "space" and not self.cfg.eval_bleu_remove_bpe:
            self.tokenizer = _TextCodec(self.languages)
        return model

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        cfg = self.cfg
        if not (cfg.load_alignments or cfg.truncate_source or cfg.num_batch_buckets or cfg.upsample_primary > 1):
            super().load_dataset(split, epoch, combine)
        elif any(batch_format.context.needed_to_train for batch_format in self.formats):
            raise UserError(
                "--load-alignments, --truncate-source, --num-batch-buckets and --upsample-primary work only for "
                "models without context. Drop the flag."
            )
        else:
            TranslationTask.load_dataset(self, split, epoch, combine)

    def make_dataset(self, sentences: Split, is_training: bool) -> DocumentDataset:
        dataset = super().make_dataset(sentences, is_training)
        if is_training:
            given = self.cfg.context_dropout
            dataset.context_dropout = _TARGET_CONTEXT_DROPOUT * bool(self.cfg.concat_target) if given is None else given
            if not 0 <= dataset.context_dropout <= 1:
                raise UserError(f"--context-dropout is a chance from 0 to 1, not {given}.")
        dataset.keeps_documents_whole = self._reads_own_output and any(f.context.concat_target for f in self.formats)
        return dataset

    @property
    def _reads_own_output(self) -> bool:
        """Not in --eval-bleu, whose batches are the loss's and hold no whole documents, nor in scoring references."""
        is_generating = bool(
            self.command and self.command.common_eval.path and not self.command.generation.score_reference
        )
        return is_generating and not self.cfg.reference_context

    def _inference_with_bleu(self, generator: Any, sample: dict[str, Any], model: Any) -> Any:
        if "context_mask" in sample:
            sample = {**sample, "target": sample["target"].masked_fill(sample["context_mask"], PAD)}
        return super()._inference_with_bleu(generator, sample, model)

    def build_bpe(self, args: Any) -> Any:
        """The checkpoint's pipeline, unless the user names their own way to undo subwords."""
        stock = super().build_bpe(args)
        if stock or self.languages.output.pipeline is None or (self.command and self.command.common_eval.post_process):
            return stock
        return _TextCodec(self.languages)

    def build_generator(self, models: list[Any], args: Any, seq_gen_cls: Any = None, **kwargs: Any) -> Any:
        if seq_gen_cls or getattr(args, "print_alignment", False):
            contexts = {model.batch_format.context for model in models}
            if any(c.concat_source or c.concat_target or (c.reads_source and len(contexts) > 1) for c in contexts):
                raise UserError("--print-alignment does not work with concatenation or with mixed ensembles. Drop it.")
            return super().build_generator(models, args, seq_gen_cls, **kwargs)
        if getattr(args, "score_reference", False):
            return ReferenceScorer()
        ours = partial(
            DocumentGenerator,
            batch_size=self.command.dataset.batch_size if self.command else None,
            stock=self.cfg.stock_generator,
            int8=self.cfg.int8,
            cuda_graphs=self.cfg.cuda_graphs,
            reference_context=self.cfg.reference_context or not all(model._is_generation_fast for model in models),
        )
        return super().build_generator(models, args, ours, **kwargs)
