import re

import pytest

from support.harness import lines_of, run, write_lines
from support.recipes import bleu_of, run_recipe

QUICK = {
    "SIZE": "tiny",
    "UPDATES": 2,
    "BEAM": 1,
    "TRAIN_FLAGS": "--cpu --num-workers 0",
    "TRANSLATE_FLAGS": "--max-len 5",
}


@pytest.mark.slow
def test_every_row_runs_and_the_tables_hold_their_scores(small_corpus, sentence_model, tmp_path):
    for language in ("en", "fr"):
        write_lines(tmp_path / f"flat/train.{language}", lines_of(small_corpus / f"train.{language}"))
    work = tmp_path / "a folder's name"
    tables = run_recipe(
        "zhang2020/all.sh",
        CORPUS=small_corpus,
        MONO=small_corpus / "train",
        LARGE_CORPUS=tmp_path / "flat",
        WORK=work,
        **{
            **QUICK,
            "PARENT": sentence_model,
            "BLEU_FLAGS": "",
            "WARMUP": 1,
            "LR": 0.01,
            "TRANSLATE_FLAGS": "--max-len 10",
        },
    )
    assert sorted(re.findall(r"^Table (\d)", tables, re.MULTILINE)) == list("123456789")
    assert len(re.findall(r"( +\d+\.\d\d[‡†]?){3}$", tables, re.MULTILINE)) == 40
    runs = {"Baseline": "baseline", "Joint, Pre": "joint-prev", "Fine-tuning, Next": "finetune-next"}
    runs |= {"Joint, step 1": "joint-both-step1", "Explicit integration": "explicit", "Next": "large/finetune-next"}
    expected = {label: bleu_of(work / name / "test.fr", small_corpus / "test.fr") for label, name in runs.items()}
    assert {label: re.search(rf"(?m)^{label}  +\S+ +([\d.]+)", tables)[1] for label in runs} == expected
    assert len(set(expected.values())) > 2
    lineage = run(f'docnmt inspect "{work}/pretrain-joint/checkpoint_best.pt" --json').json["lineage"]
    assert [stage["arch"].split("_")[0] for stage in lineage[-3:]] == ["skip", "joint", "sentence"]


def test_the_joint_recipe_starts_from_a_parent_and_resumes(small_corpus, sentence_model, tmp_path):
    settings = {**QUICK, "CORPUS": small_corpus, "PARENT": sentence_model, "WORK": tmp_path, "TRANSLATE_FLAGS": ""}
    first = run_recipe("zhang2020/joint.sh", **settings)
    printed = re.search(r"test\.fr +([\d.]+)", first)[1]
    assert printed == bleu_of(tmp_path / "joint-both/test.fr", small_corpus / "test.fr") and float(printed) > 80
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*") if path.suffix != ".log"}
    assert run_recipe("zhang2020/joint.sh", **settings) == first
    assert written == {path: path.stat().st_mtime_ns for path in written}


@pytest.mark.slow
def test_a_public_model_is_imported_as_the_parent(small_corpus, public, tmp_path):
    run_recipe("zhang2020/baseline.sh", CORPUS=small_corpus, PARENT=public("t5") / "original", WORK=tmp_path, **QUICK)
    assert "t5 family" in run(f"docnmt inspect {tmp_path}/baseline/checkpoint_best.pt").out
