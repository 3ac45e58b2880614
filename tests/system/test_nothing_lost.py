"""Kills, full disks, closed pipes and damaged checkpoints."""

import os
import resource
import shutil
import signal
import sys
import zipfile
from itertools import count

import pytest
import torch

from fairseq_docnmt.atomic import atomic_directory, atomic_file
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from support.harness import Process, assert_same_weights, generate_command, refused, run, train, train_command


def killed_at(owner, name, call=1, how=signal.SIGKILL):
    def install():
        original, calls = getattr(owner, name), count(1)
        setattr(owner, name, lambda *a, **k: os.kill(os.getpid(), how) if next(calls) == call else original(*a, **k))

    return install


def killed_after_writing(size):
    """The kernel ends the process in the middle of the write that takes a file past this size."""

    def install():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return install


def killed_while_copying(call):
    def install():
        original, calls = shutil.copyfile, count(1)
        shutil.copyfile = lambda *paths: (next(calls) == call and killed_after_writing(500_000)(), original(*paths))

    return install


def full_disk(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def contents(path):
    return (
        path.read_bytes() if path.is_file() else {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}
    )


@pytest.mark.slow
def test_training_that_is_killed_again_and_again_equals_an_unbroken_run(small_data, tmp_path):
    flags = "--dropout 0.1 --max-tokens 300 --max-epoch 3 --save-interval-updates 4"
    train(small_data, tmp_path / "unbroken", flags=flags)
    step = torch.Tensor, "backward"
    kills = [killed_at(*step, 2), killed_at(*step, 6), killed_after_writing(500_000), killed_while_copying(1)]
    kills += [killed_while_copying(2), killed_at(os, "replace", 3), killed_at(*step, 8)]
    for kill in kills:
        assert Process(train_command(small_data, tmp_path / "killed", flags=flags), before=kill).wait().code < 0
        assert all(Checkpoint(path).updates for path in (tmp_path / "killed").glob("*.pt"))
    train(small_data, tmp_path / "killed", flags=flags)
    for name in ("checkpoint_last.pt", "checkpoint_best.pt"):
        assert_same_weights(tmp_path / "unbroken" / name, tmp_path / "killed" / name)


@pytest.mark.slow
def test_a_full_disk_in_training_keeps_the_last_checkpoint(small_data, tmp_path):
    earlier = contents(last := train(small_data, tmp_path, flags="--max-update 1"))
    refused(train_command(small_data, tmp_path, flags="--max-update 2"), "File too large", before=full_disk(500_000))
    assert contents(last) == earlier
    assert Checkpoint(train(small_data, tmp_path, flags="--max-update 2")).updates == 2


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("name", ["prepare", "average", "translate", "convert"])
def test_a_kill_or_a_full_disk_keeps_the_earlier_result(name, small_corpus, sentence_model, tmp_path):
    output = tmp_path / "result.en"
    command = {
        "prepare": f"prepare -s en -t fr --trainpref {small_corpus}/train --destdir {output}",
        "average": f"average {sentence_model} {sentence_model} -o {output}",
        "translate": f"translate {sentence_model} -i {small_corpus}/train.en --beam 1 -o {output}",
        "convert": f"convert {small_corpus}/train.en -o {tmp_path}/result",
    }[name]
    run(f"docnmt {command}")
    earlier = contents(output)
    refused(f"docnmt {command}", "File too large", before=full_disk(3000))
    for kill in (killed_after_writing(3000), killed_at(os, "fsync")):
        assert Process(f"docnmt {command}", before=kill).wait().code < 0
        assert contents(output) == earlier
    interrupted = Process(f"docnmt {command}", before=killed_at(os, "fsync", how=signal.SIGINT)).wait()
    assert interrupted.code == 130 and "Traceback" not in interrupted.err and contents(output) == earlier
    run(f"docnmt {command}")
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("atomic", [atomic_file, atomic_directory])
def test_a_second_writer_is_refused_and_the_first_finishes(atomic, small_corpus, tmp_path):
    with atomic(tmp_path / "result.en") as unfinished:
        (unfinished / "text" if unfinished.is_dir() else unfinished).write_text("first")
        refused(f"docnmt convert {small_corpus}/train.en -o {tmp_path}/result", "Another command is writing")
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["first"]


def test_a_closed_pipe_ends_quietly(small_corpus, data, sentence_model):
    def close_pipe():
        reader, writer = os.pipe()
        os.close(reader)
        sys.stdout = open(writer, "w")  # noqa: SIM115

    result = Process(f"docnmt translate {sentence_model} -i {small_corpus}/test.en", before=close_pipe).wait()
    assert (result.code, result.err) == (141, "")


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_each_kind_of_bad_checkpoint_has_its_own_message(sentence_model, data, small_data, tmp_path):
    (tmp_path / "truncated.pt").write_bytes(sentence_model.read_bytes()[:100_000])
    (tmp_path / "text.pt").write_text("hello")
    zipfile.ZipFile(tmp_path / "archive.pt", "w").writestr("a", "b")
    torch.save({"weights": torch.ones(1)}, tmp_path / "tensors.pt")
    state = torch.load(sentence_model)
    torch.save({**state, "extra": Payload(tmp_path / "ran")}, tmp_path / "pickle.pt")
    state["cfg"]["model"].adaptive_softmax_cutoff = f" __import__('os').mkdir('{tmp_path}/ran')"
    torch.save(state, tmp_path / "setting.pt")
    state["task_state"]["docnmt"]["format_version"] = 99
    torch.save(state, tmp_path / "newer.pt")
    messages = {
        "truncated": "truncated",
        "pickle": "could run code",
        "setting": "would run as code",
        "newer": "Upgrade",
    }
    for name, message in {
        **messages,
        **dict.fromkeys(("text", "archive", "tensors"), "not a fairseq checkpoint"),
    }.items():
        refused(f"docnmt translate {tmp_path}/{name}.pt", f"{name}.pt", message)
        if name in messages:
            refused(generate_command(data, tmp_path / f"{name}.pt"), message)
            refused(train_command(small_data, tmp_path / "run", flags=f"--init-from {tmp_path}/{name}.pt"), message)
    assert not (tmp_path / "ran").exists()


def test_a_newer_data_folder_is_refused(small_data, tmp_path):
    manifest = shutil.copytree(small_data, tmp_path / "data") / "docnmt.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    refused(f"docnmt inspect {manifest.parent}", "version 2", "Upgrade")
