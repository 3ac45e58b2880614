"""What each format version wrote. These files are never made again: later releases must open them as they are."""

import lzma
import shutil

import pytest
import torch

from support.harness import ROOT, generate, lines_of, run, train, validations, weights
from support.samples import JOINT, SIZE, STOPPED_RUN

STORED = ROOT / "tests/stored/version1"
MODELS = {"joint": "data", "context-encoder": "data", "explicit": "data", "attention": "data", "fconv": "moses-data"}


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_decodes_to_the_same_text(name):
    data, expected = STORED / MODELS[name], lines_of(STORED / f"{name}.fr")
    flags = f"-i {data}/raw/test.en --docids {data}/raw/test.docids --max-len 30 --bare"
    assert run(f"docnmt translate {STORED}/{name}.pt {flags}").out.split("\n")[:-1] == expected
    assert generate(data, STORED / f"{name}.pt", "--max-len-b 30") == expected


@pytest.mark.parametrize("path", sorted(STORED.parent.glob("version2/*.pt*")), ids=lambda path: path.name)
def test_a_version_2_checkpoint_decodes_to_the_same_text(path, tmp_path):
    """`imported` is a child of a small T5, with adapters and a window."""
    expected = lines_of(path.with_name(f"{path.name.partition('.')[0]}.fr"))
    if path.suffix == ".xz":
        (tmp_path / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
        path = tmp_path / path.stem
    flags = f"-i {STORED}/data/raw/test.en --docids {STORED}/data/raw/test.docids --max-len 30 --bare"
    assert run(f"docnmt translate {path} {flags}").out.split("\n")[:-1] == expected
    assert run(f"docnmt inspect {path} --json").json["format_version"] == 2


def test_the_folder_and_a_pre_trained_parent_still_train(tmp_path):
    assert run(f"docnmt inspect {STORED}/data --json").json["splits"]["train"]["documents"] == 40
    flags = f"{SIZE} --init-from {STORED}/skip-thought.pt --max-update 1"
    child = train(STORED / "data", tmp_path, "explicit_context_transformer_tiny", flags)
    assert [stage["updates"] for stage in run(f"docnmt inspect {child} --json").json["lineage"]] == [5, 1]


def test_a_stopped_run_resumes_to_the_weights_of_the_unbroken_one(tmp_path, monkeypatch):
    """Commit 6f3b453 ran this command twice: with --max-update 7, which is inside the second epoch, and to its end."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "data", "data")
    shutil.copytree(STORED / "stopped-run", "run")
    stopped, unbroken = weights("run/checkpoint_last.pt"), torch.load(STORED / "unbroken-run/weights.pt")
    resumed = weights(train("data", "run", JOINT, f"{STOPPED_RUN} --max-epoch 3"))
    assert max((stopped[name] - unbroken[name]).abs().max() for name in unbroken) > 1e-3
    torch.testing.assert_close(dict(resumed), unbroken, rtol=0, atol=2e-5)
    found, expected = (validations(folder)[-1] for folder in ("run", STORED / "unbroken-run"))
    assert found["updates"] == expected["updates"]
    assert found["target_loss"] == pytest.approx(expected["target_loss"], abs=2e-3)
    assert [stage["epochs"] for stage in run("docnmt inspect run/checkpoint_last.pt --json").json["lineage"]] == [3]
