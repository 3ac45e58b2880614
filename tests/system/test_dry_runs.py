"""What the recipes would run, from DRY_RUN=1."""

import re
import shlex

import pytest

from support.harness import ROOT
from support.recipes import run_recipe, run_shell

ZHANG = {"CORPUS": "corpus", "MONO": "mono/train", "WORK": "."}
KHAN = {"CORPORA": "abstracts medline", "WORK": "."}
INCIDENTAL = ("--seed", "--log-format", "--ignore-unused-valid-subsets", "--user-dir")


def commands(recipe, folder, **variables):
    before = set(folder.rglob("*"))
    printed = run_recipe(recipe, cwd=folder, DRY_RUN=1, **variables)
    assert set(folder.rglob("*")) == before
    return [shlex.split(line) for line in printed.splitlines()]


def trainings(found):
    """Each run's flags, by its folder."""
    runs = {}
    for words in (words for words in found if words[0] == "fairseq-train"):
        parts = re.split(r"\0(?=--)", "\0".join(word.removeprefix("./").replace(" ", "") for word in words))
        flags = {flag: values for flag, *values in (part.split("\0") for part in parts) if flag not in INCIDENTAL}
        runs[flags["--save-dir"][0]] = flags
    return runs


@pytest.mark.parametrize(
    ("paper", "settings", "runs"), [("zhang2020", ZHANG, 5), ("khan2018", {**KHAN, "PARENT": "general"}, 3)]
)
def test_a_readmes_commands_are_those_of_the_scripts(paper, settings, runs, tmp_path):
    (tmp_path / "general").mkdir()
    (tmp_path / "general/bpecodes").touch()
    scripted = commands(f"{paper}/all.sh", tmp_path, SIZE="paper", **settings)
    assert {words[0] for words in scripted} <= {"docnmt", "fairseq-train", "python3"}
    block = re.search(r"(?s)```sh\n(.*?)```", (ROOT / "examples" / paper / "README.md").read_text())[1]
    echoing = 'docnmt() { echo x; }; python3() { :; }; fairseq-train() { echo fairseq-train "$@"; }\n'
    shown = trainings(map(str.split, run_shell(["bash", "-euc", echoing + block], cwd=tmp_path).splitlines()))
    assert len(shown) == runs and shown == {name: trainings(scripted)[name] for name in shown}


@pytest.mark.parametrize("gpus", [0, 1, 2, 3, 4, 8])
@pytest.mark.parametrize(
    ("recipe", "settings", "flag", "size", "most"),
    [
        ("zhang2020/baseline.sh", ZHANG, "--batch-size", 512, 64),
        ("khan2018/alone.sh", KHAN, "--max-tokens", 4000, 4000),
    ],
)
def test_an_update_has_one_size_on_any_number_of_gpus(recipe, settings, flag, size, most, gpus, tmp_path):
    (flags,) = trainings(commands(recipe, tmp_path, SIZE="paper", GPUS=gpus, **settings)).values()
    batch, turns = int(flags[flag][0]), int(flags["--update-freq"][0])
    assert batch <= most and batch * turns * max(gpus, 1) == pytest.approx(size, rel=0.002)


@pytest.mark.parametrize("schedule", ["inverse_sqrt", "linear"])
def test_the_rows_of_table_1_share_their_batches_schedule_and_length(schedule, tmp_path):
    runs = trainings(commands("zhang2020/table1.sh", tmp_path, SCHEDULE=schedule, **ZHANG))
    own = {"--arch", "--context-sides", "--init-from", "--init-parts", "--keep-optimizer", "--save-dir"}
    for name in (name for name in runs if "/" not in name):
        differing = {
            flag for flag in runs[name] | runs["baseline"] if runs[name].get(flag) != runs["baseline"].get(flag)
        }
        assert differing - own == ({"--max-update"} if name.endswith("step1") else set()), name
        assert ("--keep-optimizer" in runs[name]) == (f"{name}-step1" in runs)
    assert "--max-tokens" not in runs["baseline"]


def test_khans_rows_and_subwords_start_from_the_first_corpus(tmp_path):
    found = commands("khan2018/all.sh", tmp_path, CORPORA="one two three", PARENT="general.pt", WORK=".")
    data = {words[-3]: words[1] for words in found if words[0] == "fairseq-train"}
    assert [data[f"./{name}"] for name in ("alone", "stage1", "stage3")] == ["./data/one", "./data/one", "./data/three"]
    prepared = {words[words.index("--destdir") + 1]: " ".join(words) for words in found if words[1] == "prepare"}
    assert [folder for folder, command in prepared.items() if "--subword" in command] == ["./data/one"]
    assert all(
        "--like ./data/one --new-dictionaries" in prepared[f"./data/{name}"] for name in ("two", "three", "merged")
    )
    assert [words[2] for words in found if words[1] == "select" and "all-dev" in words] == ["./stage1"]


def test_table_1_trains_its_rows_alone(tmp_path):
    found = commands("zhang2020/table1.sh", tmp_path, **ZHANG)
    sides = [f"{method}-{side}" for method in ("joint", "finetune") for side in ("prev", "next", "both")]
    rows = {name for name in trainings(found) if not name.endswith("step1") and "/" not in name}
    assert rows == {"baseline", "pretrain-joint", *sides}
    assert [words[1] for words in found].count("table") == 1


def test_a_parent_may_be_a_public_name(tmp_path):
    importing, *later = commands("zhang2020/joint.sh", tmp_path, PARENT="google-t5/t5-small", **ZHANG)
    assert importing[:3] == ["docnmt", "import", "google-t5/t5-small"]
    assert trainings(later)["joint-both-step1"]["--init-from"] == ["parent.pt"]


@pytest.mark.parametrize("token", ["l&apos;", "l'"])
def test_each_stage_escapes_text_as_its_stock_parent_does(token, tmp_path):
    (tmp_path / "general").mkdir()
    (tmp_path / "general/dict.fr.txt").write_text(f"{token} 1\n")
    found = commands("khan2018/chain.sh", tmp_path, PARENT="general", **KHAN)
    assert {"--moses-escape" in words for words in found if "--moses" in words} == {"&" in token}
