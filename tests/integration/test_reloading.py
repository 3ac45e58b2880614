"""A run that starts from a checkpoint is exact, heeds its command, and never returns an old model for new settings."""

import copy
import shutil
from argparse import Namespace

import pytest
import torch
from omegaconf import OmegaConf

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.training import settings
from support.harness import ROOT, assert_same_weights, refused, run, slow, train, train_command
from support.samples import JOINT, STOPPED_RUN

STORED = ROOT / "tests/stored/version1"
ONE_BATCH = "--max-tokens 9000"
PLATEAU = f"{ONE_BATCH} --lr-scheduler reduce_lr_on_plateau --lr-threshold 0.9 --warmup-updates 0"
"""After the first epoch, none counts as progress."""


def optimizer_of(path):
    return torch.load(path)["last_optimizer_state"]["param_groups"][0]


def test_a_change_of_any_setting_is_seen_unless_it_is_listed(joint_model):
    stored = Checkpoint(joint_model)
    config, unseen = stored.state["cfg"], set()
    for name in settings.flat_settings(config):
        changed = copy.deepcopy(config)
        for group in settings.TRAINING_GROUPS:
            values = vars(changed[group]) if isinstance(changed[group], Namespace) else changed[group]
            if name in values:
                values[name] = 12345
            if name == ("arch" if group == "model" else group):
                values["_name"] = "other"
        if name not in settings.changed_settings(stored, changed):
            unseen.add(name)
    listed = settings._CANNOT_CHANGE_WEIGHTS | settings._CHECKED_OTHERWISE | settings._WHEN_TO_VALIDATE
    assert unseen <= listed | set(settings.RESETS)
    assert not settings.changed_settings(stored, OmegaConf.create(config, flags={"allow_objects": True}))


@pytest.mark.parametrize(
    ("ending", "change"),
    [
        ("--max-epoch 1", "--clip-norm 0.1"),
        slow("--max-epoch 1 --save-interval 5", "--attention-dropout 0.2"),
        slow("--max-update 1", "--next-weight 0"),
        slow("--max-update 1 --no-save-optimizer-state", "--context-dropout 0.5"),
        slow("--max-update 1 --reset-meters", "--adam-betas '(0.8, 0.9)'"),
        slow("--patience 1 --lr 1e-12", "--validate-interval 2"),
        slow("--max-epoch 1 --lr-scheduler cosine --max-update 50", "--max-update 90"),
        slow("--stop-time-hours 1e-9", "--sentence-avg"),
        slow(f"{PLATEAU} --stop-min-lr 1e-3", "--lr-shrink 0.05"),
    ],
)
def test_a_run_that_has_ended_in_any_way_refuses_other_settings(ending, change, small_data, tmp_path):
    flags = f"{ONE_BATCH} {ending}"
    last = train(small_data, tmp_path, JOINT, flags)
    before = last.read_bytes()
    refused(train_command(small_data, tmp_path, JOINT, f"{flags} {change}"), "finished run", change.split()[0])
    train(small_data, tmp_path, JOINT, f"{flags} --log-interval 1 --num-workers 1 --keep-last-epochs 9")
    assert last.read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["--max-epoch", "--max-update"])
def test_a_higher_limit_trains_on_and_a_lower_one_is_refused(limit, small_data, tmp_path):
    for count in (1, 2):
        assert Checkpoint(train(small_data, tmp_path, flags=f"{ONE_BATCH} {limit} {count}")).updates == count
    refused(train_command(small_data, tmp_path, flags=f"{ONE_BATCH} {limit} 1"), f"more than {limit} 1")


@pytest.mark.slow
def test_a_finished_run_of_version_1_has_the_same_settings_today(tmp_path):
    shutil.copytree(STORED / "stopped-run", tmp_path / "run")
    command = train_command(STORED / "data", tmp_path / "run", JOINT, f"{STOPPED_RUN} --max-update 7")
    assert "done training: --max-update" in run(command).out
    refused(f"{command} --word-dropout 0.1", "--word-dropout 0.0, not 0.1")


@pytest.mark.slow
def test_what_is_frozen_cannot_change_once_a_run_has_begun(small_data, sentence_model, tmp_path):
    flags = f"--init-from {sentence_model} --max-update"
    train(small_data, tmp_path, JOINT, f"{flags} 1 --freeze-inherited")
    for limit in (1, 2):
        refused(train_command(small_data, tmp_path, JOINT, f"{flags} {limit}"), "--freeze-inherited True, not False")


@pytest.mark.slow
def test_a_run_that_goes_on_takes_the_optimisers_settings_from_its_command(small_data, tmp_path):
    train(small_data, tmp_path, flags=f"{PLATEAU} --max-epoch 1")
    flags = f"{PLATEAU} --max-epoch 2 --lr 1e-4 --weight-decay 0.2 --adam-eps 1e-3"
    optimizer = optimizer_of(train(small_data, tmp_path, flags=flags))
    assert [optimizer[key] for key in ("lr", "weight_decay", "eps")] == [1e-4, 0.2, 1e-3]


@pytest.mark.slow
def test_a_run_without_its_optimiser_does_not_pretend_to_resume(small_data, tmp_path):
    train(small_data, tmp_path, flags="--max-update 1 --no-save-optimizer-state")
    refused(train_command(small_data, tmp_path, flags="--max-update 2"), "--reset-optimizer")


@pytest.mark.parametrize(
    ("flags", "stops"),
    [
        ("--lr-patience 1", ["--max-epoch 2"]),
        slow("", [f"--max-epoch {epoch}" for epoch in (1, 2, 3)]),
        slow("--lr-patience 1 --warmup-updates 1", ["--max-update 2", "--max-update 3", "--max-update 4"]),
        slow("--max-tokens 600 --optimizer nag", ["--max-update 9", "--max-epoch 4"]),
        slow("--validate-interval 2", ["--max-update 3"]),
    ],
)
def test_a_run_that_decays_on_a_plateau_resumes_exactly(flags, stops, small_data, tmp_path):
    flags = f"{PLATEAU} {flags} --max-epoch 5"
    unbroken = train(small_data, tmp_path / "unbroken", flags=flags)
    for stop in (*stops, ""):
        resumed = train(small_data, tmp_path / "resumed", flags=f"{flags} {stop}")
    assert optimizer_of(unbroken)["lr"] == optimizer_of(resumed)["lr"] < 5e-3
    assert_same_weights(unbroken, resumed)


def test_a_restore_file_that_is_missing_is_refused_unless_it_is_the_runs_own_last(small_data, tmp_path):
    refused(train_command(small_data, tmp_path, flags=f"--restore-file {tmp_path}/parent.pt"), "does not exist")
    train(small_data, tmp_path, flags=f"--restore-file {tmp_path}/checkpoint_last.pt --max-update 1")
    mistaken = train_command(small_data, tmp_path, flags="--restore-file checkpoint_best.pt --max-update 2")
    refused(mistaken, f"Did you mean {tmp_path}/checkpoint_best.pt")


@pytest.mark.slow
def test_a_restored_parent_may_be_gone_but_not_mistyped_once_the_run_has_begun(small_data, sentence_model, tmp_path):
    parent, folder = shutil.copy(sentence_model, tmp_path / "parent.pt"), tmp_path / "run"
    flags = "--reset-optimizer --reset-dataloader --restore-file"
    train(small_data, folder, flags=f"{flags} {parent} --max-update 1")
    parent.unlink()
    for updates in (2, 2):
        assert Checkpoint(train(small_data, folder, flags=f"{flags} {parent} --max-update {updates}")).updates == 2
    refused(train_command(small_data, folder, flags=f"{flags} {parent}x --max-update 3"), "does not exist")
    refused(train_command(small_data, folder, flags=f"--restore-file {parent} --max-update 2"), "--reset-optimizer")


@pytest.mark.slow
def test_a_restored_parents_counts_and_best_loss_do_not_end_its_child(data, small_data, sentence_model, tmp_path):
    for folder, limit, words in [
        (data, "--max-epoch 1", "reached --max-epoch"),
        (data, "--max-update 20", "reached --max-update"),
        (small_data, "--max-update 302", "--reset-dataloader"),
    ]:
        refused(train_command(folder, tmp_path, flags=f"--restore-file {sentence_model} {limit}"), words, "--init-from")
    train(small_data, tmp_path, flags=f"--restore-file {sentence_model} --reset-dataloader --lr 0.1 --max-update 302")
    losses = [torch.load(path)["extra_state"]["val_loss"] for path in (sentence_model, tmp_path / "checkpoint_best.pt")]
    assert losses[0] < losses[1]
