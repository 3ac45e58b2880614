"""The scripts behind docs/results.md."""

import json
import random
import re
import shlex
import shutil
from itertools import pairwise

import pytest

from fairseq_docnmt.corpus.generated import write_generated_corpus
from support.harness import ROOT, documents_of, lines_of, refused, run, validations, weights, write_lines
from support.recipes import bleu_of, run_recipe, run_shell

QUICK = {"SIZE": "tiny", "BEAM": 1, "TRAIN_FLAGS": "--cpu --num-workers 0", "TRANSLATE_FLAGS": "--max-len 12"}


def script(name, *arguments):
    run(shlex.join(map(str, ["python3", ROOT / "examples/results" / name, *arguments])))


def page_with(figures_path, group):
    names = re.findall(
        rf"def ({group}_\w+)\(figures: Figures\) -> Table", (ROOT / "examples/results/page.py").read_text()
    )
    page = figures_path.with_suffix(".md")
    page.write_text("".join(f"<!-- {name} -->\n<!-- end -->\n" for name in names))
    script("page.py", figures_path, page)
    return page.read_text()


def test_the_page_holds_the_stored_figures(tmp_path):
    page = (ROOT / "docs/results.md").read_text()
    (tmp_path / "page.md").write_text(re.sub(r"(<!-- \w+_\w+ -->).*?(?=<!-- end)", r"\1", page, flags=re.DOTALL))
    script("page.py", shutil.copy(ROOT / "docs/results.json", tmp_path), tmp_path / "page.md")
    assert (tmp_path / "page.md").read_text() == page


def write_books(prefix, seed):
    rng = random.Random(seed)
    rows = [
        (f"{book}/{chapter}", line)
        for book in "abc"
        for chapter in range(6)
        for line in range(rng.choice([1, 2, 5, 40]))
    ]
    write_lines(f"{prefix}.docids", [name for name, _ in rows])
    for language in ("en", "fr"):
        write_lines(f"{prefix}.{language}", [f"{name} {line} {language}" for name, line in rows])


@pytest.mark.parametrize("seed", range(3))
def test_picked_chapters_are_in_one_split_and_scattered_neighbours_are_strangers(seed, tmp_path):
    write_books(tmp_path / "all", seed)
    script("pick_books.py", tmp_path / "all", "--books", "a", "c", "--every", 4, "-o", tmp_path)
    lines = {name: lines_of(tmp_path / f"{name}.en") for name in ("all", "train", "valid", "test", "mono", "scattered")}
    chapters = [{line.split()[0] for line in lines[name]} for name in ("train", "valid", "test", "mono")]
    assert list(map(len, chapters)) == [6, 3, 3, 6] and len(set.union(*chapters)) == 18
    assert lines["mono"] and all(line.startswith("b/") for line in lines["mono"])
    assert sorted(lines["scattered"]) == sorted(lines["train"])
    assert [line[:-2] for line in lines_of(tmp_path / "scattered.fr")] == [line[:-2] for line in lines["scattered"]]
    neighbours = [pair for document in documents_of(tmp_path / "scattered") for pair in pairwise(document)]
    assert neighbours and all(first.split()[0] != second.split()[0] for first, second in neighbours)


def test_an_unknown_book_is_named(tmp_path):
    write_books(tmp_path / "all", 0)
    refused(f"python3 {ROOT}/examples/results/pick_books.py {tmp_path}/all --books a zola -o {tmp_path}/out", "zola")
    assert not (tmp_path / "out").exists()


def test_the_dev_loss_of_the_first_seed_chooses_each_rows_setting(tmp_path):
    runs = [
        ("baseline", "0.1", 1, 5.0, 30.0),
        ("baseline", "0.3", 1, 4.0, 10.0),
        ("baseline", "0.3", 2, 6.0, 12.0),
        ("joint", "0.1", 1, 3.0, 13.0),
        ("joint", "0.1", 2, 3.2, 15.0),
        ("joint", "0.3", 1, 3.1, 40.0),
    ]
    rest = {"epochs": 9, "epochs_without_gain": 3, "train_seconds": 60, "chrf": 1.0}
    figures = {
        str(index): {"row": row, "setting": [dropout], "seed": seed, "dev_loss": loss, "bleu": bleu, **rest}
        for index, (row, dropout, seed, loss, bleu) in enumerate(runs)
    }
    (tmp_path / "figures.json").write_text(json.dumps({"from_scratch": figures}))
    page = re.sub(" +", " ", page_with(tmp_path / "figures.json", "scratch"))
    assert "| Baseline | 5.000 | 10.00, 12.00 | 11.00 | - |" in page
    # Welch's t is 3 / sqrt(2), with two degrees of freedom.
    assert "| Joint training | 3.100 | 13.00, 15.00 | 14.00 | +3.00 | +0.84 | 0.17 |" in page
    assert "30.00" not in page and "40.00" not in page


@pytest.mark.slow
def test_runs_from_scratch_add_up_in_one_file(tmp_path):
    corpus, figures = tmp_path / "corpus", tmp_path / "figures.json"
    write_generated_corpus(corpus, 12, 2)
    for name in ("mono", "scattered"):
        for ending in ("en", "fr", "docids"):
            shutil.copy(corpus / f"train.{ending}", corpus / f"{name}.{ending}")
    short = {"VOCAB_SIZE": 400, "MAX_EPOCHS": 2, "PRETRAIN_EPOCHS": 5, "LAST_UPDATES": 2, "CORPUS": corpus, **QUICK}
    groups = {"one": ["baseline", "joint", "scattered"], "other": ["finetune", "pretrain-joint", "no-pretraining"]}
    for work, rows in groups.items():
        for row in rows:
            run_shell([ROOT / "examples/results/from_scratch.sh", row], WORK=tmp_path / work, WEIGHTS="1,0.1", **short)
        script("collect.py", figures, "--from-scratch", tmp_path / work)
    runs = {found["row"]: found for found in json.loads(figures.read_text())["from_scratch"].values()}
    assert sorted(runs) == sorted(groups["one"] + groups["other"])
    joint = tmp_path / "one/joint/dropout-0.1-weights-1-0.1-seed-1"
    first = validations(joint / "first")[-1]
    assert first["loss"] == pytest.approx(first["target_loss"] + first["prev_loss"] + first["next_loss"] / 10, abs=0.01)
    assert first["updates"] == validations(tmp_path / "one/baseline/dropout-0.1-seed-1/first")[-1]["updates"]
    assert runs["joint"]["setting"] == ["0.1", "1", "0.1"]
    assert runs["joint"]["dev_loss"] == validations(joint / "last")[-1]["target_loss"]
    assert runs["finetune"]["dev_loss"] != runs["no-pretraining"]["dev_loss"]
    pretraining = validations(tmp_path / "other/pretraining-dropout-0.1-seed-1")[-1]["train_seconds"]
    for row in groups["other"]:
        own = sum(validations(stage)[-1]["train_seconds"] for stage in (tmp_path / "other" / row).glob("*/[fl]*st"))
        assert runs[row]["train_seconds"] - own == pytest.approx(pretraining * (row != "no-pretraining"), abs=0.06)
    assert runs["pretrain-joint"]["dev_loss"] != runs["joint"]["dev_loss"]
    assert re.search(rf"Joint training +\| +{runs['joint']['dev_loss']:.3f}", page_with(figures, "scratch"))


def test_scoring_before_any_row_names_the_cause(tmp_path):
    inputs = {"PARENT": "parent.pt", "CORPORA": "first second", "GENERAL": "news", "WORK": tmp_path}
    errors = run_shell([ROOT / "examples/results/public.sh", "scores"], check=False, **inputs)
    assert f"{tmp_path} has no row to score" in errors


@pytest.mark.slow
def test_each_step_from_a_public_model_has_its_row(public, tmp_path):
    for seed, name in enumerate(("news", "first", "second")):
        write_generated_corpus(tmp_path / name, 12, 2, seed)
    work = tmp_path / "work"
    inputs = {"CORPORA": f"{tmp_path}/first {tmp_path}/second", "GENERAL": tmp_path / "news", "WORK": work}
    run_recipe("results/public.sh", PARENT=public("t5") / "original", UPDATES="4 6", MAX_DROP=100, **inputs, **QUICK)
    script("collect.py", tmp_path / "figures.json", "--public", work)
    rows = json.loads((tmp_path / "figures.json").read_text())["public"]["rows"]
    assert list(rows) == ["imported", "stage1", "stage2", "selected", "averaged", "window"]
    assert [rows[name]["updates"] for name in ("stage1", "stage2")] == [4, 10]
    moved = shutil.copytree(work, tmp_path / "moved")
    refused(f"python3 {ROOT}/examples/results/collect.py {tmp_path}/none.json --public {moved}", "where it was trained")
    assert not (tmp_path / "none.json").exists()
    name = "decoder.layers.0.fc1.weight"
    assert not weights(work / "stage2/checkpoint_last.pt")[name].equal(weights(work / "parent.pt")[name])
    flags = "--bare --beam 1 --max-len 12"
    run(f"docnmt translate {work}/tuned.pt -i {tmp_path}/news/test.en -o {tmp_path}/again.fr {flags}")
    assert lines_of(tmp_path / "again.fr") == lines_of(work / "rows/averaged/old.fr")
    expected = bleu_of(work / "rows/stage2/new.fr", tmp_path / "second/test.fr")
    assert re.search(rf"Adapters, stage 2 +\| +{expected} ", page_with(tmp_path / "figures.json", "public"))


@pytest.mark.slow
def test_zhangs_rows_have_equal_updates_and_the_dev_sets_choice_of_rate(small_corpus, sentence_model, tmp_path):
    work = tmp_path / "work"
    inputs = {"CORPUS": small_corpus, "MONO": small_corpus / "train", "PARENT": sentence_model, "WORK": work}
    ruinous, gentle = "inverse_sqrt:2e-2", "linear:1e-4"
    lengths = {"UPDATES": 4, "WARMUP": 1, "LONGER": 2}
    run_recipe("results/zhang.sh", CANDIDATES=f"{ruinous} {gentle}", SEEDS="3 4", **lengths, **inputs, **QUICK)
    script("collect.py", tmp_path / "figures.json", "--zhang", work)
    figures = json.loads((tmp_path / "figures.json").read_text())["zhang"]

    unusual = {name: row["updates"] for name, row in figures["systems"].items() if row["updates"] != 6}
    assert len(figures["systems"]) == 13
    assert unusual == {"baseline-step1": 4, "joint-step1": 4, "baseline-longer": 12, "joint-longer": 12}
    tuning = figures["tuning"]
    best = min(tuning, key=lambda setting: tuning[setting]["baseline"])
    assert (work / "rows/baseline.4").resolve().parent.name == f"{best}-seed4"
    assert (work / "rows/joint.4").resolve().parent.name == "linear-1e-4-seed4"
    assert validations(work / "rows/baseline.3") != validations(work / "rows/baseline.4")
    assert [path.name for path in work.glob("combinations/*.test.fr")] == [
        f"{figures['combinations']['chosen']}.test.fr"
    ]
    assert not list(work.glob("inverse_sqrt*/joint*/test.fr"))
    outputs = " ".join(f"{work}/rows/{name}/test.fr" for name in ("baseline.3", "no-pretraining"))
    first, second = run(f"docnmt score {outputs} --ref {small_corpus}/test.fr --json").json["systems"]
    assert figures["systems"]["no-pretraining"]["gain"] == pytest.approx(second["bleu"] - first["bleu"], abs=1e-3)
    assert re.search(rf"No pre-training .* {second['bleu']:.2f} \|", page_with(tmp_path / "figures.json", "zhang"))


@pytest.mark.slow
def test_khans_experiments_have_the_chains_updates(tmp_path):
    for seed, name in enumerate(("news", "first", "second")):
        write_generated_corpus(tmp_path / name, 12, 2, seed)
    inputs = {"CORPORA": f"{tmp_path}/first {tmp_path}/second", "GENERAL": tmp_path / "news", "WORK": tmp_path / "work"}
    run_recipe("results/khan.sh", EPOCHS="1 2", **inputs, **QUICK)
    script("collect.py", tmp_path / "figures.json", "--khan", tmp_path / "work")
    systems = json.loads((tmp_path / "figures.json").read_text())["khan"]["systems"]
    general = validations(tmp_path / "work/general")[-1]["updates"]
    assert systems["alone"]["updates"] == systems["merged-alone"]["updates"] == systems["chain"]["updates"] - general
    assert systems["two-stages"]["updates"] == systems["chain"]["updates"]
    assert [len(systems[name]["dev_losses"]) for name in ("shorter-chain", "chain", "replay")] == [1, 2, 2]
    shorter = bleu_of(tmp_path / "work/stage1/test.fr", tmp_path / "second/test.fr")
    assert systems["shorter-chain"]["single"]["bleu"] == pytest.approx(float(shorter), abs=0.01)
    page, last = page_with(tmp_path / "figures.json", "khan"), validations(tmp_path / "work/alone")[-1]
    assert re.search(r"model +\| +news \| +first \| +second", page)
    assert re.search(rf"In-domain only +\| +{last['epoch']} \|.* {last['target_loss']:.3f} \|", page)
    for found in systems.values():
        margin = systems["chain"]["ensemble"]["bleu"] - found["ensemble"]["bleu"]
        assert (found["chain_over_it"]["gain"] or 0) == pytest.approx(margin, abs=1e-3)


@pytest.mark.slow
def test_khans_annealed_parts_run_alone_and_end_at_a_low_rate(tmp_path):
    for seed, name in enumerate(("news", "first", "second")):
        write_generated_corpus(tmp_path / name, 12, 2, seed)
    work = tmp_path / "work"
    inputs = {"CORPORA": f"{tmp_path}/first {tmp_path}/second", "GENERAL": tmp_path / "news", "WORK": work}
    lengths = {"EPOCHS": "2 3", "ALONE_EPOCHS": 4, "MERGED_EPOCHS": 3, "ANNEAL_EPOCHS": 1}
    quick = QUICK | {"TRAIN_FLAGS": f"{QUICK['TRAIN_FLAGS']} --warmup-updates 1"}
    run_shell([ROOT / "examples/results/khan.sh", "alone", "two_stages", "merged"], **inputs, **lengths, **quick)
    for name, epochs in {"general": 2, "two-stages": 5, "alone": 4, "merged-alone": 3}.items():
        rates = re.findall(r"epoch \d+ \| loss .*\| lr (\S+)", (work / name / "train.log").read_text())
        assert list(map(float, rates)) == pytest.approx([1e-2] * (epochs - 1) + [1e-2 / 4])
    assert not (work / "stage1").exists()
