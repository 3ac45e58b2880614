"""Raw documents to a data folder."""

import json
import logging
import os
import re
import shutil
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_docnmt.atomic import atomic_directory, keep_other_files, refuse_changing
from fairseq_docnmt.corpus.aligned import AlignedFiles
from fairseq_docnmt.corpus.conversion import save_plain
from fairseq_docnmt.corpus.dropped import DROPPED_FILE, Dropped
from fairseq_docnmt.corpus.held_out import HeldOut
from fairseq_docnmt.corpus.prefix import files_of
from fairseq_docnmt.corpus.shifts import ShiftWatcher
from fairseq_docnmt.data import folder as layout
from fairseq_docnmt.data.folder import MANIFEST, RAW, DataFolder
from fairseq_docnmt.data.languages import Side, named_characters
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.preparation.binarize import EncodedText, build_dictionary
from fairseq_docnmt.preparation.options import PrepareOptions, SplitInput
from fairseq_docnmt.preparation.planning import Plan, grow_vocabularies, learn_pipelines, make_plans
from fairseq_docnmt.preparation.spool import Cleaning, Spool

logger = logging.getLogger(__name__)
_MAX_DEFAULT_WORKERS = 8


def prepare(options: PrepareOptions) -> dict[str, Any]:
    """Write `options.destdir` whole, or leave it as it was. Returns the folder's docnmt.json."""
    destination = Path(options.destdir)
    earlier_files = _files_to_replace(destination)
    inputs = [
        (split, [files_of(p, options.languages, with_references=split.role != "train") for p in split.prefixes])
        for split in options.splits
    ]
    _refuse_leftovers(destination, earlier_files, [split.name for split in options.splits])
    plans = make_plans(options)
    with atomic_directory(destination) as folder:
        manifest = _Preparation(options, plans, folder).run(inputs)
        manifest["files"] = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
        models = layout.pipeline_files(folder)
        manifest["checksums"] = {path.name: layout.checksum(path.read_bytes()) for path in models}
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        keep_other_files(destination, folder, earlier_files)
        read = [path for _, each in inputs for files in each for path in (*(t.path for t in files.texts), files.docids)]
        given = [options.spm_model, options.bpe_codes, options.srcdict, options.tgtdict]
        refuse_changing(destination, folder, [*read, *given])
    return manifest


class _Preparation:
    def __init__(self, options: PrepareOptions, plans: list[Plan], folder: Path) -> None:
        self.options, self.plans, self.folder = options, plans, folder
        self.scratch = folder / "scratch"
        self.workers = options.workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
        self.held_out = HeldOut()
        self.dropped = Dropped(folder / DROPPED_FILE)

    def run(self, inputs: list[tuple[SplitInput, list[AlignedFiles]]]) -> dict[str, Any]:
        self.scratch.mkdir()
        # Dev and test sets go first, so that training text can be checked against them.
        with self.dropped:
            spools = {split.name: self._read(split, files) for split, files in reversed(inputs)}
        if not self.dropped.counts:
            (self.folder / DROPPED_FILE).unlink()
        if "train" in spools:
            if any(plan.learns_subwords or plan.learns_truecase for plan in self.plans):
                logger.info("learning the text pipeline")
            sample_size = self.options.sample_size
            learn_pipelines(self.plans, self.options, lambda language: spools["train"].sample(language, sample_size))
            grow_vocabularies(self.plans, spools["train"].lines)
        splits = {split.name: {"role": split.role, **self._binarize(spools[split.name])} for split, _ in inputs}
        shutil.rmtree(self.scratch)
        for plan in self.plans:
            layout.write_side(self.folder, plan.pipeline, plan.dictionary)
        source, target = self._pair
        return {
            "format_version": layout.FORMAT_VERSION,
            "source_lang": source,
            "target_lang": target,
            "pipeline": {plan.pipeline.language: plan.pipeline.summary() for plan in self.plans},
            "dictionary_sizes": {plan.pipeline.language: len(plan.dictionary or ()) for plan in self.plans},
            "max_words": self.options.max_words,
            "splits": splits,
        }

    @property
    def _pair(self) -> tuple[str, str | None]:
        source, *target = self.options.languages
        return source, target[0] if target else None

    def _read(self, split: SplitInput, inputs: list[AlignedFiles]) -> Spool:
        is_train = split.role == "train"
        pipelines = [plan.pipeline for plan in self.plans]
        cleaning = Cleaning(self.options.max_words, self.held_out, self.dropped) if is_train else None
        spool = Spool(self.scratch / split.name, pipelines, cleaning, self.workers)
        for files in inputs:
            rows, shifts = files.sentences(), ShiftWatcher()
            if not self.options.allow_shifted:
                rows = shifts.watch(rows)
            if not is_train and self.options.trainpref and not self.options.keep_held_out:
                rows = self.held_out.noting(rows)
            if not is_train:
                *source, target = self.options.languages
                languages = source + [target] * len(files.texts[len(source) :])
                rows = save_plain(rows, self.folder / RAW / split.name, languages)
            spool.add(files, rows)
            shifts.refuse_if_shifted(override="--allow-shifted")
        return spool

    def _binarize(self, spool: Spool) -> dict[str, Any]:
        texts = [self._encode(spool, plan) for plan in self.plans]
        self._complete_dictionaries(texts)
        spool.documents.save(layout.documents_path(self.folder, spool.name))
        summary = spool.summary()
        source = Side(self.options.source_lang, self.plans[0].dictionary, self.plans[0].pipeline)
        if source.can_grow and (unknown := [token for token in texts[0].types if token not in source.dictionary]):
            logger.warning(f"the model cannot read {named_characters(unknown)} in {spool.name}.{source.language}")
        for language, plan, text in zip(self.options.languages, self.plans, texts, strict=True):
            prefix = layout.binary_prefix(self.folder, spool.name, *self._pair, language)
            for key, value in text.write(prefix, plan.dictionary).items():
                summary.setdefault(key, {})[language] = value
        return summary

    def _encode(self, spool: Spool, plan: Plan) -> EncodedText:
        language = plan.pipeline.language
        label = f"encoding {spool.name}.{language}"
        lines = tqdm(spool.lines(language), label, spool.sentences, unit=" lines", disable=None, leave=False)
        return EncodedText.encode(lines, plan.pipeline, self.scratch / f"{language}.tokens.bin", self.workers)

    def _complete_dictionaries(self, texts: list[EncodedText]) -> None:
        """The training split comes first, so only it can find a dictionary missing."""
        missing = [index for index, plan in enumerate(self.plans) if plan.dictionary is None]
        for group in [missing] if self.options.joined_dictionary and missing else [[index] for index in missing]:
            pipelines = [self.plans[index].pipeline for index in group]
            max_types = self.options.vocab_size if pipelines[0].subword == "none" else None
            dictionary = build_dictionary([texts[index] for index in group], pipelines, max_types)
            for index in group:
                self.plans[index].dictionary = dictionary


def _files_to_replace(destination: Path) -> set[str]:
    if not destination.exists() or (destination.is_dir() and not any(destination.iterdir())):
        return set()
    manifest = DataFolder(destination).manifest if destination.is_dir() else None
    if manifest is None:
        raise UserError(f"{destination} exists and `docnmt prepare` did not make it. Name a new or empty --destdir.")
    return {MANIFEST, *manifest["files"]}


def _refuse_leftovers(destination: Path, replaced: set[str], splits: list[str]) -> None:
    """Files that the user added stay, so none may be taken for a part of the new corpus."""
    names = "|".join(map(re.escape, splits))
    joins = re.compile(rf"({names})\d*\.[\w-]+\.[\w-]+\.(bin|idx)|{RAW}/({names})\.([\w-]+\.\d+|docids)")
    for path in sorted(destination.rglob("*")):
        name = str(path.relative_to(destination))
        if name not in replaced and joins.fullmatch(name):
            raise UserError(
                f"{path} is left from earlier, and would join the new corpus. Move it, or take another --destdir."
            )
