"""A command's settings by the names of their flags, and those in which two calls of one run differ."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from fairseq.dataclass.configs import CheckpointConfig, FairseqConfig
from omegaconf import DictConfig, OmegaConf

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.criterions.multi_decoder import MultiDecoderConfig
from fairseq_docnmt.errors import spelled
from fairseq_docnmt.flags import DocumentTranslationConfig
from fairseq_docnmt.models.presets import GIVEN

Changes = dict[str, tuple[Any, Any]]
"""Each setting's stored value, and the command's."""

TRAINING_GROUPS = (
    *("model", "optimizer", "lr_scheduler", "criterion", "bmuf", "ema", "distributed_training"),
    *("common", "dataset", "optimization", "checkpoint", "task"),
)
DEFAULT_RESTORE_FILE = CheckpointConfig.restore_file
RESETS = ("reset_optimizer", "reset_lr_scheduler", "reset_meters", "reset_dataloader")
FOR_PARENTS = ("init_parts", "freeze_inherited", "keep_optimizer")
"""They act when a run starts, and need not be named again unless its parent is."""

_CANNOT_CHANGE_WEIGHTS = {
    *("log_interval", "log_format", "log_file", "no_progress_bar", "reset_logging", "eval_bleu_print_samples"),
    *("tensorboard_logdir", "wandb_project", "aim_repo", "aim_run_hash", "azureml_logging", "profile"),
    *("user_dir", "num_workers", "data_buffer_size", "empty_cache_freq", "required_batch_size_multiple"),
    *("save_dir", "save_interval", "no_save", "no_epoch_checkpoints", "no_last_checkpoints", "no_save_optimizer_state"),
    *("keep_last_epochs", "keep_best_checkpoints", "keep_interval_updates", "keep_interval_updates_pattern"),
    *("distributed_rank", "distributed_init_method", "distributed_port", "distributed_no_spawn", "device_id"),
    *("distributed_num_procs", "nprocs_per_node", "heartbeat_timeout", "no_seed_provided", GIVEN),
    *("max_tokens_valid", "batch_size_valid", "ignore_unused_valid_subsets", "gen_subset"),
}
_CHECKED_OTHERWISE = {
    # Data and parents are compared by their content, so that they may move.
    *("task", "data", "replay", "init_from", "init_dicts", "restore_file", "finetune_from_model", "continue_once"),
    # A limit is compared with how far the run has come.
    *("max_epoch", "max_update", "stop_time_hours"),
}
_WHEN_TO_VALIDATE = {
    *("validate_interval", "validate_interval_updates", "validate_after_updates", "save_interval_updates"),
}
"""They change the weights only where the dev loss ends the run or lowers its rate."""
_OUR_DEFAULTS = {
    name: field.default
    for group in (DocumentTranslationConfig, MultiDecoderConfig)
    for name, field in group.__dataclass_fields__.items()
}
"""A run of an earlier release lacks the flags that came later."""


def flat_settings(config: DictConfig | Mapping[str, Any], groups: tuple[str, ...] = TRAINING_GROUPS) -> dict[str, Any]:
    """Later groups win, since a model's Namespace holds a copy of every flag as it was typed."""
    whole: Any = config
    if isinstance(config, DictConfig):
        whole = OmegaConf.to_container(config, resolve=True, enum_to_str=True)
    flat: dict[str, Any] = {}
    for group in filter(whole.get, groups):
        settings = unnested(vars(whole[group]) if isinstance(whole[group], Namespace) else whole[group])
        if name := settings.pop("_name", None):
            settings["arch" if group == "model" else group] = name
        flat |= settings
    return flat


def unnested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Turn hydra's `encoder: {layers: 1}` into `encoder_layers`, as on the command line."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}_{inner}": each for inner, each in unnested(value).items() if inner != "_name"}
        else:
            flat[key] = value
    return flat


def changed_settings(stored: Checkpoint, command: FairseqConfig) -> Changes:
    """Return every setting that differs and can change the weights."""
    older_form = stored.state.get("args")
    theirs, ours = vars(older_form) if older_form else flat_settings(stored.state["cfg"]), flat_settings(command)
    ignored = _CANNOT_CHANGE_WEIGHTS | _CHECKED_OTHERWISE
    if ours["patience"] <= 0 and ours["lr_scheduler"] != "reduce_lr_on_plateau":
        ignored |= _WHEN_TO_VALIDATE
    if "max_update" in flat_settings(command, ("lr_scheduler",)):  # The limit shapes this schedule.
        ignored -= {"max_update"}
    if not ours["init_from"]:
        ignored |= set(FOR_PARENTS)
    if DEFAULT_RESTORE_FILE in (ours["restore_file"], theirs.get("restore_file")):
        ignored |= set(RESETS)
    changes = {}
    for name in sorted((theirs.keys() | ours.keys()) - ignored):
        before, now = (each.get(name, _OUR_DEFAULTS.get(name)) for each in (theirs, ours))
        # A switch that is off may also be missing.
        if before != now and not all(value is None or value is False for value in (before, now)):
            changes[name] = before, now
    return changes


def described(changes: Changes) -> str:
    return "; ".join(f"{spelled(name)} {before}, not {now}" for name, (before, now) in changes.items())
