import re

from harness import lines_of, run, write_lines
from recipes import run_recipe

QUICK = {
    "SIZE": "tiny",
    "UPDATES": 2,
    "BEAM": 1,
    "TRAIN_FLAGS": "--cpu --num-workers 0",
    "TRANSLATE_FLAGS": "--max-len 5",
}


def test_every_row_runs_and_the_tables_print(small_corpus, tmp_path):
    for language in ("en", "fr"):
        write_lines(tmp_path / f"flat/train.{language}", lines_of(small_corpus / f"train.{language}"))
    work = tmp_path / "a folder's name"
    tables = run_recipe(
        "zhang2020/all.sh",
        CORPUS=small_corpus,
        MONO=small_corpus / "train",
        LARGE_CORPUS=tmp_path / "flat",
        WORK=work,
        **QUICK,
    )
    assert sorted(re.findall(r"^Table (\d)", tables, re.MULTILINE)) == list("123456789")
    assert len(re.findall(r"( +\d+\.\d\d[‡†]?){3}$", tables, re.MULTILINE)) == 40
    lineage = run(f'docnmt inspect "{work}/pretrain-joint/checkpoint_best.pt" --json').json["lineage"]
    assert [stage["arch"].split("_")[0] for stage in lineage] == ["skip", "joint", "sentence"]


def test_the_joint_recipe_starts_from_a_parent_and_resumes(small_corpus, sentence_model, tmp_path):
    settings = {**QUICK, "CORPUS": small_corpus, "PARENT": sentence_model, "WORK": tmp_path, "TRANSLATE_FLAGS": ""}
    first = run_recipe("zhang2020/joint.sh", **settings)
    assert float(re.search(r"test\.fr +([\d.]+)", first)[1]) > 80
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*") if path.suffix != ".log"}
    assert run_recipe("zhang2020/joint.sh", **settings) == first
    assert written == {path: path.stat().st_mtime_ns for path in written}
