"""Averaging the weights of checkpoints, which also interpolates a model with its parent."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from fairseq_docnmt.atomic import refuse_overwriting
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, Source, read_checkpoints
from fairseq_docnmt.checkpoints.files import write_state
from fairseq_docnmt.checkpoints.parents import Parent, parent_languages
from fairseq_docnmt.checkpoints.vocabulary import is_per_token
from fairseq_docnmt.checkpoints.weight_norm import effective_weight, length_of, normalised_layers
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.factory import vocabulary_of
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.specification.model import RECORD_KEY

_LEAST_SIMILARITY = 0.1
"""Stock checkpoints record no lineage, so their weights must have this cosine. Separate runs have about 0."""


def average(
    checkpoints: Sequence[Source],
    output: str | Path,
    weights: Sequence[float] | None = None,
    init_dicts: str | Path | None = None,
) -> None:
    """Save the weighted mean of the checkpoints' weights."""
    members = read_checkpoints(checkpoints)
    refuse_overwriting([output], [member.path for member in members])
    write_state(average_checkpoints(members, weights, init_dicts).state, output)


def average_checkpoints(
    checkpoints: Sequence[Checkpoint], weights: Sequence[float] | None = None, init_dicts: str | Path | None = None
) -> Checkpoint:
    """The weighted mean, not yet saved. It has the vocabulary of the latest stage; rows of earlier ones move by token.
    `init_dicts` holds the dictionaries of a stock parent."""
    shares = _shares(weights or [1.0] * len(checkpoints), len(checkpoints))
    latest = max(checkpoints, key=lambda checkpoint: (len(checkpoint.lineage), checkpoint.updates))
    model = latest.build_model()
    own = {name: parameter.detach() for name, parameter in model.named_parameters()}
    total = {name: torch.zeros_like(value) for name, value in own.items()}
    for checkpoint, share in zip(checkpoints, shares, strict=True):
        values = dict(own) if checkpoint is latest else {**own, **_weights_of(checkpoint, latest, model, init_dicts)}
        for direction, length in normalised_layers(values):
            values[direction] = effective_weight(values[direction], values[length])
        for name, value in values.items():
            total[name].add_(value, alpha=share)
    for direction, length in normalised_layers(total):
        total[length] = length_of(total[direction], total[length])
    for name, value in total.items():
        own[name].copy_(value)
    members = [{"path": str(each), "weight": share} for each, share in zip(checkpoints, shares, strict=True)]
    return Checkpoint("the average", _state_like(latest, model.state_dict(), members))


def _shares(weights: Sequence[float], count: int) -> list[float]:
    if len(weights) != count:
        raise UserError(f"There are {count} checkpoints but {len(weights)} weights. Give one weight for each.")
    if min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise UserError("Weights must be finite, not negative and not all 0. They are scaled to add up to 1.")
    return [weight / sum(weights) for weight in weights]


def _weights_of(
    other: Checkpoint, latest: Checkpoint, model: Model, init_dicts: str | Path | None
) -> dict[str, torch.Tensor]:
    unrelated = UserError(
        f"{other} and {latest} do not belong together: they come from separately started runs, whose average is "
        "nonsense. Average checkpoints of one run, or a model and its parent; or decode these as an ensemble."
    )
    ids = [{stage.get("id") for stage in checkpoint.lineage} for checkpoint in (other, latest)]
    is_related = bool(ids[0] & ids[1] - {None})
    if not is_related and not (None in ids[0] and None in ids[1]):
        raise unrelated
    is_ancestor = other.lineage[-1].get("id") in {stage.get("id") for stage in latest.lineage[:-1]}
    if latest.languages is None:
        languages = latest.placeholder_languages()
        other.check_fits(languages, latest)
        parent = Parent(other, languages)
    else:
        languages = latest.languages
        parent = Parent(other, parent_languages(other, languages, init_dicts or latest.init_dicts()))
        if not is_ancestor:
            other.check_fits(languages, latest)
    values = parent.weights_for(model, vocabulary_of(latest.spec, languages))
    values = {name: value for name, value in values.items() if name in parent.parameters}
    if not is_ancestor and len(values) != len(list(model.parameters())):
        raise UserError(f"{other} is a {other.arch} but {latest} is a {latest.arch}. Average models of one kind.")
    if not is_related and _similarity(values, dict(model.named_parameters())) < _LEAST_SIMILARITY:
        raise unrelated
    return values


def _similarity(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> float:
    names = [name for name, value in first.items() if value.squeeze().dim() > 1 and not is_per_token(name)]
    cosines = [torch.cosine_similarity(first[name].flatten(), second[name].detach().flatten(), dim=0) for name in names]
    return torch.stack(cosines).median().item()


def _state_like(latest: Checkpoint, weights: dict[str, torch.Tensor], members: list[dict[str, Any]]) -> dict[str, Any]:
    state = {key: value for key, value in latest.state.items() if key != "last_optimizer_state"}
    state["model"] = weights
    if latest.record:
        state["task_state"] = copy.deepcopy(state["task_state"])
        state["task_state"][RECORD_KEY]["lineage"][-1]["average_of"] = members
        if latest.spec.lora_rank:  # They are merged now.
            state["task_state"][RECORD_KEY]["specification"]["lora_rank"] = 0
    return state
