"""A checkpoint file, ours or stock fairseq's."""

import copy
import hashlib
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq import models
from fairseq.data import Dictionary
from omegaconf import OmegaConf

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.checkpoints.files import can_map, read_state, require_undamaged
from fairseq_docnmt.checkpoints.mapping import MappedFile, WithoutRandomWeights, share_weights
from fairseq_docnmt.checkpoints.record import Origin, Stage, record_of, specification_of
from fairseq_docnmt.checkpoints.settings import make_safe
from fairseq_docnmt.checkpoints.vocabulary import widen
from fairseq_docnmt.corpus.path_lists import split_paths
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.data.languages import Languages, Side
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.lean_import import import_all_models
from fairseq_docnmt.models import register_models
from fairseq_docnmt.models.factory import Settings, architecture_of, build_model, vocabulary_of
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.specification.model import ModelSpec

SOURCE_EMBEDDING, TARGET_EMBEDDING = "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"


class Checkpoint:
    def __init__(self, path: str | Path, state: dict[str, Any] | None = None) -> None:
        self.path = Path(path)
        self.state, self._is_from_file = state or read_state(path), not state
        self.record = record_of(self.state.get("task_state"), path)

    def __str__(self) -> str:
        return str(self.path)

    @cached_property
    def weights(self) -> dict[str, torch.Tensor]:
        if self._is_from_file:
            require_undamaged(self.path)
        weights = dict(self.state["model"])
        fairseq_fixes.upgrade_weights(weights)
        return weights

    @cached_property
    def model_config(self) -> Settings:
        config = copy.deepcopy(self.state.get("args") or self.state["cfg"]["model"])
        if not isinstance(config, Namespace):
            config = OmegaConf.create(config)
        elif not hasattr(config, "max_source_positions"):
            config.max_source_positions = config.max_target_positions = getattr(config, "max_positions", 1024)
        make_safe(config, self)
        return config

    @property
    def arch(self) -> str:
        return architecture_of(self.model_config)

    @cached_property
    def spec(self) -> ModelSpec:
        register_models()
        if self.arch not in models.ARCH_MODEL_REGISTRY:
            import_all_models()
        if self.arch not in models.ARCH_MODEL_REGISTRY and self.arch not in models.MODEL_REGISTRY:
            raise UserError(f"{self} has the architecture {self.arch}, which belongs to another fairseq plugin.")
        return specification_of(self.record, self.model_config)

    @property
    def origin(self) -> Origin | None:
        return self.record.get("origin") if self.record else None

    @cached_property
    def fingerprint(self) -> str:
        """Of its weights, wherever and however they are stored."""
        digest = hashlib.sha256()
        for _, weight in sorted(self.weights.items()):
            digest.update(weight.detach().contiguous().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()

    @property
    def updates(self) -> int:
        return (self.state.get("optimizer_history") or [{}])[-1].get("num_updates", 0)

    @property
    def lineage(self) -> list[Stage]:
        """Each stage of training, oldest first. A stock checkpoint knows only its last."""
        if self.record:
            return self.record["lineage"]
        progress = self.state.get("extra_state") or {}
        position = progress.get("train_iterator") or progress
        epochs = position.get("epoch", 0) - (position.get("version", 1) > 1 and not position["iterations_in_epoch"])
        seconds = progress.get("previous_training_time")
        stage = {"arch": self.arch, "data": self.task_setting("data"), "updates": self.updates, "epochs": epochs}
        return [{**stage, "seconds_per_epoch": seconds / epochs if seconds and epochs else None}]

    @cached_property
    def languages(self) -> Languages | None:
        """None for a stock checkpoint, which does not carry its dictionaries."""
        return Languages.from_state(self.record["languages"]) if self.record else None

    def check_fits(self, languages: Languages, name: object, *, exactly: bool = False) -> None:
        """Refuse dictionaries that it was not trained with; `name` says whose they are. A stock checkpoint records
        only their sizes and languages."""
        if self.languages:
            self.languages.require_same(languages, self, name, exactly=exactly)
            return
        trained = (self.task_setting("source_lang"), self.task_setting("target_lang"))
        if languages.target and trained == (languages.target.language, languages.source.language):
            raise UserError(f"{self} translates {trained[0]}-{trained[1]}, not {languages.name}. Check the direction.")
        for side, key in zip(languages.sides, (SOURCE_EMBEDDING, TARGET_EMBEDDING), strict=False):
            if key in self.weights and len(self.weights[key]) != len(side.dictionary):
                raise UserError(
                    f"{self} has {len(self.weights[key])} {side.language} types but the dictionary of {name} has "
                    f"{len(side.dictionary)}. Give the dictionaries that it was trained with."
                )

    def languages_from(self, folder: str | Path | None, flag: str) -> Languages:
        """Its own dictionaries and pipelines or, for a stock checkpoint, those of `folder`."""
        if self.languages:
            return self.languages
        if folder is None:
            raise UserError(
                f"{self} is a stock fairseq checkpoint, without dictionaries. Name their folder with {flag}."
            )
        languages = DataFolder(folder).languages().escaped_like_dictionaries()
        self.check_fits(languages, folder)
        return languages

    def build_model(self, languages: Languages | None = None, *, shares_weights: bool = False) -> Model:
        """The model in float32 with its weights, and with any adapters merged.

        `languages` are a stock checkpoint's dictionaries, which counting or copying weights does not need; or those of
        an imported model with further tokens. With `shares_weights` it reads them where they lie, and must not train.
        """
        own = self.languages or languages or self.placeholder_languages()
        languages = languages if languages and own.source.can_join(languages.source) else own
        with torch.random.fork_rng(devices=[]), WithoutRandomWeights():
            model = build_model(self.model_config, self.spec, languages)
        widen_on_loading(model, own, languages)
        sharing = model.register_load_state_dict_pre_hook(share_weights) if shares_weights else nullcontext()
        try:
            with sharing:
                model.load_state_dict(dict(self.weights))
        except RuntimeError as error:
            raise UserError(f"{self}: its weights do not fit its own settings. {error}") from None
        if shares_weights and self._is_from_file and can_map(self.path):
            model.mapped_file = MappedFile(self.path, model, self.state["model"].values())
        return model.eval()

    def init_dicts(self) -> str | None:
        """The folder that gave its stock parent's dictionaries, if it is still there."""
        folder = self.task_setting("init_dicts")
        return folder if folder and Path(folder).is_dir() else None

    def task_setting(self, key: str) -> Any:
        return self.setting("task", key)

    def setting(self, group: str, key: str) -> Any:
        """Of the command that wrote it, or None."""
        settings = self.state.get("args") or self.state["cfg"].get(group) or {}
        return (vars(settings) if isinstance(settings, Namespace) else settings).get(key)

    def placeholder_languages(self) -> Languages:
        """Made-up dictionaries of the right sizes, for a stock checkpoint whose real ones do not matter."""
        sides = []
        for key in (SOURCE_EMBEDDING, TARGET_EMBEDDING):
            if key not in self.weights:
                raise UserError(f"{self} is not a translation model: it has no {key}.")
            dictionary = Dictionary()
            for index in range(len(dictionary), len(self.weights[key])):
                dictionary.add_symbol(str(index))
            sides.append(Side("?", dictionary))
        return Languages(*sides)


def widen_on_loading(model: Model, own: Languages, wider: Languages) -> None:
    """For a model that is built with `wider` dictionaries than its checkpoint's `own`."""
    if model.spec.family and own is not wider:
        vocabularies = [vocabulary_of(model.spec, languages) for languages in (own, wider)]
        model.register_load_state_dict_pre_hook(lambda _, weights, *rest: widen(weights, *vocabularies))


Source = str | Path | Checkpoint


def read_checkpoints(paths: Source | Sequence[Source]) -> list[Checkpoint]:
    """Paths may also be joined by colons, as in fairseq."""
    checkpoints = []
    for entry in [paths] if isinstance(paths, Source) else paths:
        if isinstance(entry, Checkpoint):
            checkpoints.append(entry)
        else:
            checkpoints += map(Checkpoint, split_paths(str(entry)))
    if not checkpoints:
        raise UserError("Name at least one checkpoint.")
    return checkpoints


def shared_languages(checkpoints: list[Checkpoint], folder: str | Path | None, flag: str) -> Languages:
    """The dictionaries and pipelines of an ensemble, whose members must agree on them."""
    first = next((checkpoint for checkpoint in checkpoints if checkpoint.record), checkpoints[0])
    languages = first.languages_from(folder, flag)
    for checkpoint in checkpoints:
        checkpoint.check_fits(languages, first if first.record else folder)
        if checkpoint is not first and checkpoint.languages:
            languages = languages.joined(checkpoint.languages)
    if languages.source.pipeline is None and folder and DataFolder(folder).manifest:
        prepared = DataFolder(folder).languages(*(side.language for side in languages.sides))
        first.check_fits(prepared, folder)
        return prepared
    return languages
