"""`--init-from`: a new model takes its weights from a parent, by module role, and its vocabulary rows by token."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

import torch

from fairseq_docnmt.checkpoints.checkpoint import SOURCE_EMBEDDING, Checkpoint
from fairseq_docnmt.checkpoints.compatibility import require_same_layout
from fairseq_docnmt.checkpoints.vocabulary import RowMap, is_per_token, writes_target
from fairseq_docnmt.checkpoints.weight_norm import effective_weight, length_of, normalised_layers
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.factory import vocabulary_of
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.specification.context import NEIGHBOURS

logger = logging.getLogger(__name__)


class Parent:
    def __init__(self, checkpoint: Checkpoint, languages: Languages) -> None:
        self.checkpoint = checkpoint
        self.model = checkpoint.build_model(languages)
        self.vocabulary_notes: list[str] = []
        self.new_rows: dict[str, list[int]] = {}
        """For each of the child's tables of tokens, the rows that this parent does not have."""
        self.parameters = dict(self.model.named_parameters(remove_duplicate=False))
        self.languages = vocabulary_of(checkpoint.spec, languages)

    def initialise(self, child: Model, languages: Languages, parts: str, inherited: set[str]) -> set[str]:
        """Copy into `child`, whose embeddings follow `languages`, and return the names of what was copied.

        What the child has `inherited` from an earlier parent is replaced only by a parameter of the same name, never
        by one of its `parent_stand_ins`.
        """
        weights = self.weights_for(child, languages, parts)
        weights = {name: value for name, value in weights.items() if name in self.parameters or name not in inherited}
        parameters = dict(child.named_parameters())
        with torch.no_grad():
            for name, value in weights.items():
                parameters[name].copy_(value)
        used = {id(self.parameters[self._role(child, name) or name]) for name in weights}
        dropped = [name for name, parameter in self.model.named_parameters() if id(parameter) not in used]
        logger.info(f"from {self.checkpoint}: copied {modules_of(weights)}; dropped {modules_of(dropped)}")
        for note in self.vocabulary_notes:
            logger.info(f"from {self.checkpoint}, {note}")
        return set(weights)

    def weights_for(self, child: Model, languages: Languages, parts: str = "all") -> dict[str, torch.Tensor]:
        """The parent's value for each of the child's parameters that it has, in the child's vocabulary."""
        ours, theirs = dict(child.named_parameters()), self.model.state_dict()
        if parts == "embeddings":
            ours = {name: value for name, value in ours.items() if name == SOURCE_EMBEDDING}
        else:
            require_same_layout(self.model, child, self.checkpoint)
        roles = {name: role for name in ours if (role := self._role(child, name))}
        if not roles:
            raise UserError(f"{self.checkpoint} ({self.checkpoint.arch}) shares no weights with this model.")
        row_maps = self._row_maps(languages, with_target=any(writes_target(name) for name in roles))
        weights = {}
        for name, role in roles.items():
            first_fixed_axis = 1 if is_per_token(name) else 0  # The number of rows follows the dictionary.
            if theirs[role].shape[first_fixed_axis:] != ours[name].shape[first_fixed_axis:]:
                raise UserError(
                    f"{self.checkpoint} does not fit this model: {name} has the shape {tuple(theirs[role].shape)} there "
                    f"and {tuple(ours[name].shape)} here. Use the parent's sizes."
                )
            row_map = row_maps[-1] if writes_target(name) else row_maps[0]
            weights[name] = row_map.move(theirs[role], ours[name].detach()) if is_per_token(name) else theirs[role]
            if is_per_token(name) and name.endswith(".weight"):
                self.new_rows[name] = [row for row, is_carried in enumerate(row_map.is_carried) if not is_carried]
        for direction, length in normalised_layers(weights):
            if is_per_token(direction):
                # A new token starts from the mean of its pieces' effective weights.
                mean = row_maps[-1].move(effective_weight(theirs[direction], theirs[length]), ours[direction].detach())
                is_new = ~torch.tensor(row_maps[-1].is_carried)
                weights[direction][is_new] = mean[is_new]
                weights[length][is_new] = length_of(mean, weights[length])[is_new]
        return weights

    def _role(self, child: Model, name: str) -> str | None:
        """The parent's parameter that does the job of the child's `name`."""
        stand_ins = getattr(child, "parent_stand_ins", {})
        if self.checkpoint.spec.family and self.languages.source.dictionary == self.languages.output.dictionary:
            # Random decoders on a public model's large embeddings start with a loss that would wreck its encoder.
            stand_ins = {**stand_ins, **{f"{neighbour}_decoder.": "decoder." for neighbour in NEIGHBOURS}}
        candidates = [name]
        candidates += [name.replace(ours, theirs, 1) for ours, theirs in stand_ins.items() if name.startswith(ours)]
        return next((candidate for candidate in candidates if candidate in self.parameters), None)

    def _row_maps(self, languages: Languages, with_target: bool) -> list[RowMap]:
        row_maps = []
        for theirs, ours in list(zip(self.languages.sides, languages.sides, strict=False))[: 1 + with_target]:
            if theirs.language != ours.language and self.languages.side(ours.language) is not theirs:
                raise UserError(
                    f"{self.checkpoint} is for the languages {self.languages.name}, but this data is {languages.name}. "
                    "Use a parent of the same languages and direction."
                )
            row_maps.append(RowMap.between(theirs, ours))
            self.vocabulary_notes.append(row_maps[-1].summary(ours))
        return row_maps


def parent_languages(checkpoint: Checkpoint, child: Languages, dictionaries: str | Path | None) -> Languages:
    """A stock parent's languages come from the names of its dictionary files."""
    if checkpoint.languages:
        return checkpoint.languages
    if dictionaries is None:
        raise UserError(
            f"{checkpoint} is a stock fairseq checkpoint, without dictionaries. Name the folder of its "
            "dict.*.txt files with --init-dicts."
        )
    folder = DataFolder(dictionaries)
    source = folder.side(child.source.language)
    others = {path.name.split(".")[1] for path in folder.path.glob("dict.*.txt")} - {source.language}
    languages = Languages(source, folder.side(others.pop() if len(others) == 1 else child.output.language))
    checkpoint.check_fits(languages, dictionaries)
    return languages


def modules_of(names: Iterable[str]) -> str:
    """Parameter names, shortened to their modules for the log."""
    modules = dict.fromkeys(re.sub(r"\.\d+\.", ".", name).rpartition(".")[0] for name in names)
    return ", ".join(dict.fromkeys(".".join(module.split(".")[:3]) for module in modules)) or "nothing"
