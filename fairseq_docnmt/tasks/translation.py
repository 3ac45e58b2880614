"""The task `document_translation`."""

import json
import logging
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from fairseq.data.encoders import build_tokenizer
from fairseq.dataclass.configs import FairseqConfig
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks import register_task
from omegaconf import DictConfig
from sacrebleu.metrics import BLEUScore

from fairseq_docnmt.commands.allowed_flags import INHERITED
from fairseq_docnmt.commands.printed_score import PrintedScore
from fairseq_docnmt.commands.scored_text import ScoredText, joining
from fairseq_docnmt.commands.text_codec import TextCodec, check_readable, require_fitting_post_process, require_utf8
from fairseq_docnmt.commands.typed_flags import was_typed
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.path_lists import split_paths
from fairseq_docnmt.data.batches import Sample
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.folder import DataFolder, Split, truncate
from fairseq_docnmt.data.languages import EOS, Languages
from fairseq_docnmt.errors import UserError, spelled
from fairseq_docnmt.flags import DocumentConfig, DocumentTranslationConfig, repeated, requested_window
from fairseq_docnmt.models.factory import Settings, specify
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.models.window import require_window_fits, set_window
from fairseq_docnmt.process import tune_process
from fairseq_docnmt.search.batch import examples_in
from fairseq_docnmt.search.flow import Hypothesis
from fairseq_docnmt.search.members import format_of, hypothesis
from fairseq_docnmt.search.reference_scores import ReferenceScorer
from fairseq_docnmt.search.search import USUAL_LIMITS
from fairseq_docnmt.specification.model import ModelSpec
from fairseq_docnmt.tasks.base import DocumentTask
from fairseq_docnmt.translation.generator import DocumentGenerator
from fairseq_docnmt.translation.token_recall import TokenRecall

logger = logging.getLogger(__name__)

_TARGET_CONTEXT_DROPOUT = 0.1


@register_task("document_translation", dataclass=DocumentTranslationConfig)
class DocumentTranslation(DocumentTask):
    """Parallel text with optional document boundaries. Each model gets the neighbours that it asks for."""

    cfg: DocumentTranslationConfig
    translates = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._scored_texts: dict[str, ScoredText] = {}
        """For validation, by the key of each dataset."""
        self._printed_score: PrintedScore | None = None
        self._recall: TokenRecall | None = None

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
    def read_languages(cls, folder: DataFolder, cfg: DocumentConfig, of_model: Languages | None = None) -> Languages:
        if of_model and of_model.target and len(list(folder.path.glob("dict.*.txt"))) == 1:
            # Text without references. The checkpoint has the other dictionary.
            target = replace(of_model.target, language=cfg.target_lang or of_model.target.language)
            return Languages(folder.side(cfg.source_lang or of_model.source.language), target)
        languages = folder.languages(cfg.source_lang, cfg.target_lang)
        if languages.target is None:
            raise UserError(f"{folder.path} holds one language. Use --task context_prediction, or parallel data.")
        return languages

    def build_model(self, cfg: Settings, from_checkpoint: bool = False) -> Model:
        if self.cfg.memory and not from_checkpoint:
            raise UserError("--memory is for translating. To train on its pairs, give them to `docnmt prepare`.")
        if self.cfg.prune and not from_checkpoint:
            raise UserError("--prune is for translating, and validation always searches exactly. Drop it.")
        model = super().build_model(cfg, from_checkpoint)
        if self.cfg.eval_bleu:
            search = json.loads(self.cfg.eval_bleu_args)
            self.sequence_generator = self._generator([model], Namespace(**search), self.cfg.reference_context)
            if not {"max_len_a", "max_len_b"} & set(search):
                _allow_usual_lengths(self.sequence_generator)
        return model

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
        indices = sample["id"].tolist()
        if "dataset" not in sample:  # It is the training set, whose batches carry no examples.
            dataset = self.datasets[self.cfg.train_subset]
            sample = {**sample, "examples": [dataset[index] for index in indices], "dataset": dataset.key}
        text = self._validation_text(sample["dataset"])
        lines = [text.line_of(best["tokens"].tolist()) for best, *_ in self.inference_step(generator, [model], sample)]
        if self.cfg.eval_bleu_print_samples:
            logger.info(f"example hypothesis: {lines[0]}\nexample reference: {text.references[0][indices[0]]}")
        return text.bleu.of_batch(indices, lines)

    def _validation_text(self, key: str) -> ScoredText:
        if key not in self._scored_texts:
            cfg, dataset = self.cfg, DocumentDataset.by_key[key]
            detokenizer = Namespace(tokenizer=cfg.eval_bleu_detok, **json.loads(cfg.eval_bleu_detok_args))
            steps = joining(cfg.eval_bleu_remove_bpe), build_tokenizer(detokenizer).decode
            tokenize = "none" if cfg.eval_tokenized_bleu else None
            self._scored_texts[key] = ScoredText(self.languages.output, self._rows_of(dataset), *steps, tokenize)
        return self._scored_texts[key]

    def _rows_of(self, dataset: DocumentDataset) -> list[Row]:
        name = next(name for name, loaded in self.datasets.items() if loaded is dataset)
        return DataFolder(split_paths(self.cfg.data)[0]).rows_of(name, self.languages, dataset.split)

    def _take_over_scoring(self, command: FairseqConfig) -> None:
        """In fairseq-generate, score text in place of tokens, unless fairseq's own BLEU is asked for by name."""
        dataset = self.datasets.get(command.dataset.gen_subset)
        wants_tokens = was_typed("--scoring") and getattr(command.scoring, "_name", command.scoring) == "bleu"
        if dataset is None or dataset.split.target is None or wants_tokens:
            return
        subwords, tokenizer = super().build_bpe(command.bpe), self.build_tokenizer(command.tokenizer)
        join = joining(command.common_eval.post_process) or (subwords and subwords.decode)
        rows = self._rows_of(dataset)
        self._printed_score = PrintedScore(
            ScoredText(self.languages.output, rows, join, tokenizer and tokenizer.decode)
        )
        self._printed_score.replace_next_scorer()

    def text_codec(self) -> TextCodec | None:
        """For fairseq's `from_pretrained`; see `fairseq_fixes`."""
        return TextCodec(self.languages) if self.languages.output.pipeline else None

    def build_bpe(self, args: DictConfig | None) -> object:
        """The checkpoint's pipeline, unless the user names their own subwords."""
        stock = super().build_bpe(args)
        if stock or self.languages.output.pipeline is None:
            return stock
        post_process = self.command.common_eval.post_process if self.command else None
        require_fitting_post_process(post_process, self.languages.output)
        return TextCodec(self.languages, decodes=not post_process)

    def get_interactive_tokens_and_lengths(
        self, lines: list[str], encode_fn: Callable[[str], str]
    ) -> tuple[list, list]:
        segmented = [encode_fn(require_utf8(line)) for line in lines]
        for line in segmented:
            check_readable(line, self.languages.source)
        sources, _ = super().get_interactive_tokens_and_lengths(segmented, str)
        if self.cfg.truncate_source:
            sources = [truncate(ids, self.max_positions()[0]) for ids in sources]
        if self._recall:
            self._recall.expect(lines, sources)
        return sources, list(map(len, sources))

    def inference_step(
        self, generator: SequenceGenerator, models: list[Model], sample: Sample, *args: Any, **kwargs: Any
    ) -> list[list[Hypothesis]]:
        found = super().inference_step(generator, models, sample, *args, **kwargs)
        if not isinstance(generator, ReferenceScorer):
            for place, example in enumerate(examples_in(sample, [])):
                if len(example.source) == 1:  # A model invents a sentence for a blank line.
                    found[place] = [_nothing() for _ in found[place]]
        if self._printed_score:
            self._printed_score.add_batch(sample["id"].tolist(), found)
        return found

    def build_generator(
        self, models: list[Model], args: Settings, seq_gen_cls: type | None = None, **kwargs: Any
    ) -> SequenceGenerator | ReferenceScorer:
        tune_process()
        generator = self._generator(models, args, self.cfg.reference_context, seq_gen_cls, **kwargs)
        limits = {name: getattr(args, name, INHERITED[name]) for name in ("max_len_a", "max_len_b")}
        if all(limit == INHERITED[name] and not was_typed(spelled(name)) for name, limit in limits.items()):
            _allow_usual_lengths(generator)
        if isinstance(generator, DocumentGenerator):
            generator.reports_cuts = True
        if self.cfg.memory:
            if not isinstance(generator, DocumentGenerator):
                raise UserError("--score-reference and --print-alignment do not work with --memory. Drop one.")
            generator.recall = TokenRecall(models, self.languages, repeated(self.cfg.memory), self._rows_of)
            self._recall = generator.recall
        if self.command and not self.has_own_model:
            self._take_over_scoring(self.command)
        return generator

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
            if self.cfg.prune:
                raise UserError("--print-alignment needs fairseq's own search, which does not --prune. Drop one.")
            return super().build_generator(models, args, kind, **kwargs)
        if getattr(args, "score_reference", False):
            return ReferenceScorer()
        ours = partial(
            DocumentGenerator,
            batch_size=self.command.dataset.batch_size if self.command else None,
            stock=self.cfg.stock_generator,
            int8=self.cfg.int8,
            prune=self.cfg.prune,
            cuda_graphs=False if self.cfg.no_cuda_graphs else self.cfg.cuda_graphs or None,
            reference_context=reference_context,
        )
        return super().build_generator(models, args, ours, **kwargs)


def _allow_usual_lengths(generator: SequenceGenerator | ReferenceScorer) -> None:
    """Give it the limits of `docnmt translate`, in place of fairseq's 200 tokens for any source."""
    if isinstance(generator, DocumentGenerator):
        for name, limit in USUAL_LIMITS.items():
            setattr(generator, name, limit)
    elif isinstance(generator, SequenceGenerator):
        generator.max_len_a = USUAL_LIMITS["max_len_a"]


def _nothing() -> Hypothesis:
    return {**hypothesis(torch.tensor([EOS]), torch.zeros(1), torch.zeros(())), "alignment": []}
