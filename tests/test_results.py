"""The scripts behind docs/results.md."""

import json
import re
import shlex
import shutil

import pytest
from harness import ROOT, run, validations
from recipes import run_recipe

from fairseq_docnmt.corpus.generated import write_generated_corpus

QUICK = {"SIZE": "tiny", "BEAM": 1, "TRAIN_FLAGS": "--cpu --num-workers 0", "TRANSLATE_FLAGS": "--max-len 12"}


def script(name, *arguments):
    run(shlex.join(map(str, ["python3", ROOT / "examples/results" / name, *arguments])))


def page_with(figures_path, paper):
    names = re.findall(rf"<!-- {paper}_\w+ -->", (ROOT / "docs/results.md").read_text())
    page = figures_path.with_suffix(".md")
    page.write_text("".join(f"{name}\n<!-- end -->\n" for name in names))
    script("page.py", figures_path, page)
    return page.read_text()


def test_the_page_holds_the_stored_figures(tmp_path):
    page = (ROOT / "docs/results.md").read_text()
    (tmp_path / "page.md").write_text(
        re.sub(r"(<!-- (zhang|khan)_\w+ -->).*?(?=<!-- end)", r"\1", page, flags=re.DOTALL)
    )
    script("page.py", shutil.copy(ROOT / "docs/results.json", tmp_path), tmp_path / "page.md")
    assert (tmp_path / "page.md").read_text() == page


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
    assert re.search(r"model +\| +news \| +first \| +second", page_with(tmp_path / "figures.json", "khan"))
