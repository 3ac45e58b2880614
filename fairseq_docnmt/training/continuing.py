"""`--keep-optimizer`: a model with other parts goes on with its parent's run, as in step two of joint training."""

from collections.abc import Iterable
from typing import Any

import torch
from fairseq.data import EpochBatchIterator
from fairseq.trainer import Trainer

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.errors import UserError

Shapes = dict[str, torch.Size]
"""Of the weights that train, in the optimiser's order."""
State = dict[str, Any]
"""What an optimiser keeps for one tensor."""


def continue_run(trainer: Trainer, parent: Checkpoint) -> EpochBatchIterator:
    """Take over the parent's optimiser, schedule and count of updates, and return the batches from its place on."""
    history = parent.state["optimizer_history"][-1]
    if "last_optimizer_state" not in parent.state:
        raise UserError(f"{parent} holds no optimiser, so there is none to keep. Drop --keep-optimizer.")
    if history["optimizer_name"] != type(trainer.optimizer).__name__ or _kind(parent, "optimizer") != (
        trainer.cfg.optimizer._name
    ):
        raise UserError(f"--keep-optimizer needs the --optimizer and the precision that {parent} was trained with.")
    stored, (own_group,) = parent.state["last_optimizer_state"], trainer.optimizer.state_dict()["param_groups"]
    group = {**stored["param_groups"][0], "params": own_group["params"]}
    # Adapters are merged into the weights that the child takes, so their moments describe nothing in it.
    frozen = parent.record["frozen"] if parent.record else []
    theirs = {} if parent.spec.lora_rank else _trained(parent.build_model().named_parameters(), frozen)
    ours = _trained(trainer.get_model().named_parameters(), [])
    states = {name: state for name, state in _by_name(stored, theirs).items() if ours.get(name) == theirs[name]}
    if len(group["params"]) == len(ours):
        kept = {index: states[name] for index, name in enumerate(ours) if name in states}
    else:
        kept = {0: _flattened(states, ours)} if states else {}
    if _kind(parent, "lr_scheduler") == trainer.cfg.lr_scheduler._name:
        trainer.lr_scheduler.load_state_dict(history["lr_scheduler_state"])
    else:
        group["lr"] = own_group["lr"]
    trainer.optimizer.load_state_dict({**stored, "state": kept, "param_groups": [group]})
    trainer.set_num_updates(history["num_updates"])
    return _batches_from(trainer, parent.state["extra_state"]["train_iterator"])


def _kind(checkpoint: Checkpoint, group: str) -> str | None:
    return checkpoint.setting(group, "_name")


def _trained(parameters: Iterable[tuple[str, torch.nn.Parameter]], frozen: list[str]) -> Shapes:
    return {name: value.shape for name, value in parameters if value.requires_grad and name not in frozen}


def _is_per_weight(value: Any) -> bool:
    return torch.is_tensor(value) and value.dim() > 0


def _by_name(stored: dict[str, Any], shapes: Shapes) -> dict[str, State]:
    states, keys = stored["state"], stored["param_groups"][0]["params"]
    if len(keys) == len(shapes):
        return {name: states[key] for name, key in zip(shapes, keys, strict=True) if key in states}
    if len(keys) != 1 or not (shapes and states):
        return {}
    # With --fp16, fairseq trains all the weights as one vector.
    found: dict[str, State] = {name: {} for name in shapes}
    for key, value in states[keys[0]].items():
        parts = value.split([shape.numel() for shape in shapes.values()]) if _is_per_weight(value) else None
        for index, (name, shape) in enumerate(shapes.items()):
            found[name][key] = parts[index].view(shape) if parts else value
    return found


def _flattened(states: dict[str, State], shapes: Shapes) -> State:
    flat = dict(next(iter(states.values())))
    for key in [key for key, value in flat.items() if _is_per_weight(value)]:
        parts = [states[name][key] if name in states else torch.zeros(shape) for name, shape in shapes.items()]
        flat[key] = torch.cat([part.flatten() for part in parts])
    return flat


def _batches_from(trainer: Trainer, position: dict[str, Any]) -> EpochBatchIterator:
    batches = trainer.get_train_iterator(position["epoch"], disable_iterator_cache=True)
    if position["iterations_in_epoch"] >= len(batches):  # The parent's batches were smaller.
        return trainer.get_train_iterator(position["epoch"] + 1, disable_iterator_cache=True)
    batches.load_state_dict(position)
    return batches
