"""A save folder holds one run."""

import os
import shutil

import pytest

from fairseq_docnmt import describe
from fairseq_docnmt.training.run import TrainingRun
from support.harness import (
    ROOT,
    Process,
    assert_same_weights,
    lines_of,
    prepare,
    refused,
    run,
    train,
    train_command,
    write_lines,
)
from support.samples import JOINT, STOPPED_RUN

STORED = ROOT / "tests/stored/version1"
RESETS = "--reset-optimizer --reset-dataloader --reset-meters"


def updates_by_stage(path):
    return [stage["updates"] for stage in describe(path)["lineage"]]


@pytest.fixture(scope="module")
def other_data(small_corpus, small_data, tmp_path_factory):
    """As many sentences as `small_data`, in another order."""
    folder = shutil.copytree(small_corpus, tmp_path_factory.mktemp("other") / "corpus")
    for ending in ("en", "fr"):
        write_lines(folder / f"train.{ending}", lines_of(folder / f"train.{ending}")[::-1])
    return prepare(folder, folder.parent / "data", f"--like {small_data}")


def test_a_second_run_is_refused_while_the_first_is_writing(small_data, tmp_path):
    (started, tell), (wait, release) = os.pipe(), os.pipe()

    def pause():
        TrainingRun.count_update = lambda *_: (os.write(tell, b"x"), os.read(wait, 1))

    first = Process(train_command(small_data, tmp_path, flags="--max-update 1"), before=pause)
    os.close(tell)
    try:
        assert os.read(started, 1)
        refused(train_command(small_data, tmp_path, flags="--max-update 1 --seed 2"), "Another fairseq-train")
    finally:
        os.write(release, b"x")
    assert first.wait().code == 0


def test_a_folder_refuses_other_data_parents_and_settings_but_resumes_its_own(
    small_data, other_data, sentence_model, joint_model, tmp_path
):
    folder, flags = tmp_path / "run", f"--init-from {sentence_model} --max-update 2"
    last = train(small_data, folder, flags=flags)
    before = last.read_bytes()
    for data, change, words in [
        (other_data, flags, "--init-from"),
        (other_data, f"{flags} --max-update 9 {RESETS}", "other data"),
        (small_data, f"{flags} --valid-subset test --ignore-unused-valid-subsets", "dev set"),
        (small_data, f"{flags} --replay {other_data}", "other data"),
        (small_data, f"--init-from {joint_model} --max-update 9", "did not start from"),
        (small_data, f"--restore-file {joint_model} {RESETS} --max-update 9", "did not start from"),
        (small_data, f"{flags} --lr 1e-4", "--lr"),
        (small_data, f"{flags} --max-update 9 --decoder-attention-heads 2", "--decoder-attention-heads"),
    ]:
        refused(train_command(data, folder, flags=change), words)
    assert last.read_bytes() == before
    moved, parent = shutil.copytree(small_data, tmp_path / "moved"), shutil.copy(sentence_model, tmp_path / "p.pt")
    assert updates_by_stage(train(moved, folder, flags=f"--init-from {parent} --max-update 3")) == [300, 3]
    last.unlink()
    refused(train_command(other_data, folder, flags=flags), "other data")


def test_a_version_1_run_refuses_other_data(tmp_path):
    shutil.copytree(STORED / "stopped-run", tmp_path / "run")
    run(
        f"docnmt prepare -s en -t fr --trainpref {STORED}/data/raw/test --validpref {STORED}/data/raw/valid --keep-held-out --like {STORED}/data --destdir {tmp_path}/data"
    )
    refused(train_command(tmp_path / "data", tmp_path / "run", JOINT, STOPPED_RUN), "other data", "--init-from")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("way", [f"{RESETS} --restore-file", "--finetune-from-model"])
def test_fairseqs_ways_to_load_fine_tune_resume_and_refuse_another_model(way, other_data, sentence_model, tmp_path):
    flags = f"{way} {sentence_model} --max-update"
    unbroken = train(other_data, tmp_path / "unbroken", flags=f"{flags} 3")
    train(other_data, tmp_path / "resumed", flags=f"{flags} 2")
    before = describe(tmp_path / "resumed/checkpoint_last.pt")["lineage"][-1]["id"]
    resumed = train(other_data, tmp_path / "resumed", flags=f"{flags} 3")
    assert_same_weights(unbroken, resumed)
    assert describe(resumed)["lineage"][-1]["id"] == before and updates_by_stage(resumed) == [300, 3]
    for change, words in [
        ("--encoder-attention-heads 2", "--encoder-attention-heads"),
        ("--share-decoder-input-output-embed", "--share-decoder-input-output-embed"),
        ("--concat-source 1", "--init-from"),
    ]:
        refused(train_command(other_data, tmp_path / "other", flags=f"{flags} 1 {change}"), words)


def test_a_parent_that_was_copied_into_a_new_folder_is_refused_with_the_cure(other_data, sentence_model, tmp_path):
    shutil.copy(sentence_model, tmp_path / "checkpoint_last.pt")
    refused(train_command(other_data, tmp_path, flags=f"{RESETS} --max-update 1"), "other data", "--init-from")
    assert updates_by_stage(tmp_path / "checkpoint_last.pt") == [300]


def test_numbered_checkpoints_come_at_an_epochs_end_too_and_restoring_one_is_no_new_stage(small_data, tmp_path):
    flags = "--max-tokens 9000 --save-interval-updates 1 --no-epoch-checkpoints --keep-interval-updates 2"
    train(small_data, tmp_path, flags=f"{flags} --max-update 3")
    assert sorted(path.name for path in tmp_path.glob("checkpoint_?_*")) == ["checkpoint_2_2.pt", "checkpoint_3_3.pt"]
    last = train(small_data, tmp_path, flags=f"{flags} --max-update 4 --restore-file {tmp_path}/checkpoint_2_2.pt")
    assert updates_by_stage(last) == [4]


def test_select_sees_the_best_checkpoints_that_fairseq_kept(small_data, tmp_path):
    train(
        small_data, tmp_path, flags="--max-tokens 9000 --max-update 3 --no-epoch-checkpoints --keep-best-checkpoints 3"
    )
    found = run(f"docnmt select {tmp_path} --data {small_data} --max-len 3 --beam 1 --max-size 1 --last 1 --json").json
    assert len(found["losses"]) == 3
