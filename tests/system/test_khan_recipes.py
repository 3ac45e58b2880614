import json
import os
import re
import signal
from itertools import permutations

import pytest

from fairseq_docnmt.corpus.generated import write_generated_corpus
from fairseq_docnmt.training.run import TrainingRun
from support.harness import ROOT, assert_same_weights, lines_of, run, weights, write_lines
from support.recipes import bleu_of, run_recipe, run_shell

QUICK = {
    "SIZE": "tiny",
    "EPOCHS": 2,
    "BEAM": 1,
    "TRAIN_FLAGS": "--cpu --num-workers 0",
    "TRANSLATE_FLAGS": "--max-len 5",
}


@pytest.fixture
def corpora(tmp_path):
    for seed, name in enumerate(("news", "first", "second")):
        write_generated_corpus(tmp_path / name, 20, 2, seed)
    return f"{tmp_path}/first {tmp_path}/second"


@pytest.mark.slow
def test_every_experiment_runs_and_the_tables_hold_their_scores(corpora, tmp_path):
    tables = run_recipe("khan2018/all.sh", CORPORA=corpora, GENERAL=tmp_path / "news", WORK=tmp_path / "work", **QUICK)
    assert re.findall(r"^Table (\d)", tables, re.MULTILINE) == list("123456")
    results = re.findall(r"^(\S.*?)(?: +\d+\.\d\d){6}$", tables.split("Table 4")[1].split("Table 5")[0], re.MULTILINE)
    assert results == ["first", "general → first", "general → first → second", "general → merged", "merged"]
    assert len(re.findall(r"( +\d+\.\d\d){3}$", tables.split("Forgetting")[1], re.MULTILINE)) == 5
    assert len(lines_of(tmp_path / "work/figure1.tsv")) == 5
    work, table = tmp_path / "work", tables.split("Table 4")[1]
    for label, name in (("general → first", "stage1"), ("general → first → second", "stage2")):
        outputs = [work / name / f"test.{kind}fr" for kind in ("", "ensemble.", "average.")]
        expected = [bleu_of(output, tmp_path / "second/test.fr") for output in outputs]
        assert re.search(rf"(?m)^{label}  +(.*)", table)[1].split()[::2] == expected
    domains = ("news", "first", "second")
    expected = [bleu_of(work / f"replay/domain-{name}.fr", tmp_path / name / "test.fr") for name in domains]
    assert re.search(r"last stage with replay +(.*)", tables)[1].split() == expected and len(set(expected)) > 1


@pytest.mark.slow
def test_the_chain_returns_an_earlier_stage_that_is_better(tmp_path):
    for seed, name in enumerate(("first", "second")):
        write_generated_corpus(tmp_path / name, 150, 5, seed)
    backwards = [" ".join(reversed(line.split())) for line in lines_of(tmp_path / "second/train.fr")]
    write_lines(tmp_path / "second/train.fr", backwards)
    settings = QUICK | {"EPOCHS": "4 2", "ARCH": "sentence_transformer_tiny", "TRANSLATE_FLAGS": "--max-len 30"}
    work, corpora = tmp_path / "work", f"{tmp_path}/first {tmp_path}/second"
    printed = run_recipe("khan2018/chain.sh", CORPORA=corpora, WORK=work, **settings)
    assert printed.splitlines()[-1].startswith(f"--path {work}/stage1/")
    assert json.loads((work / "stage2/select.valid.json").read_text())["path"].startswith(f"{work}/stage2/")
    outputs = (work / "chain/test.fr", work / "stage2/test.ensemble.fr")
    chosen, last_stage = (float(bleu_of(output, tmp_path / "second/test.fr")) for output in outputs)
    assert chosen > last_stage


@pytest.mark.parametrize("scores", list(permutations([1, 2, 3])))
def test_the_ensemble_is_never_an_average_of_weights(scores):
    kinds = [(["1"], False), (["1", "2"], False), (["2", "3"], True)]
    tried = [
        {"checkpoints": members, "averaged": averaged, "bleu": bleu}
        for (members, averaged), bleu in zip(kinds, scores, strict=True)
    ]
    chosen = run(f"python3 {ROOT}/examples/json_field.py best_ensemble", stdin=json.dumps({"tried": tried}).encode())
    assert chosen.out == ("1\n" if scores[0] > scores[1] else "1:2\n")


def test_a_stage_cuts_its_rate_on_a_plateau_and_then_ends(corpora, tmp_path):
    chain = [ROOT / "examples/khan2018/chain.sh", "--train-only"]
    flags = f"{QUICK['TRAIN_FLAGS']} --warmup-updates 1 --lr-threshold 0.9"  # After the first, no epoch is progress.
    run_shell(chain, CORPORA=corpora.split()[0], WORK=tmp_path, **QUICK | {"EPOCHS": 25, "TRAIN_FLAGS": flags})
    rates = re.findall(r"epoch \d+ \| loss .*\| lr (\S+)", (tmp_path / "stage1/train.log").read_text())
    assert list(map(float, rates)) == pytest.approx([1e-2 / 4**cuts for cuts in (0, 0, 1, 2, 3)])


def test_each_annealed_stage_ends_at_a_low_rate(corpora, tmp_path):
    chain = [ROOT / "examples/khan2018/chain.sh", "--train-only"]
    flags = f"{QUICK['TRAIN_FLAGS']} --warmup-updates 1"
    run_shell(chain, CORPORA=corpora, WORK=tmp_path, ANNEAL_EPOCHS=2, **QUICK | {"EPOCHS": "2 4", "TRAIN_FLAGS": flags})
    for stage, shares in (("stage1", [1, 1 / 4]), ("stage2", [1, 1, 1 / 4, 1 / 16])):
        rates = re.findall(r"epoch \d+ \| loss .*\| lr (\S+)", (tmp_path / stage / "train.log").read_text())
        assert list(map(float, rates)) == pytest.approx([1e-2 * share for share in shares])


@pytest.mark.slow
def test_an_interrupted_chain_of_transformers_resumes_at_its_stage_and_epoch(corpora, tmp_path):
    def die_in_the_last_epoch():
        begin = TrainingRun.begin_epoch
        TrainingRun.begin_epoch = lambda self, epoch: (
            os.kill(os.getpid(), signal.SIGKILL) if self.ancestors and epoch == 2 else begin(self, epoch)
        )

    settings = {**QUICK, "CORPORA": corpora, "ARCH": "sentence_transformer_tiny"}
    run_recipe("khan2018/chain.sh", WORK=tmp_path / "unbroken", **settings)
    run_recipe("khan2018/chain.sh", WORK=tmp_path / "work", before=die_in_the_last_epoch, check=False, **settings)
    done = {path: path.stat().st_mtime_ns for path in (tmp_path / "work").glob("stage*/checkpoint[0-9].pt")}
    assert len(done) == 3
    assert "--path " in run_recipe("khan2018/chain.sh", WORK=tmp_path / "work", BEAMS="1 2", **settings)
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert_same_weights(*(tmp_path / name / "stage2/checkpoint_last.pt" for name in ("unbroken", "work")))


@pytest.mark.slow
def test_a_public_parent_keeps_its_weights_through_the_chain(corpora, public, tmp_path):
    work = tmp_path / "work"
    run_recipe(
        "khan2018/chain.sh", CORPORA=corpora, PARENT=public("t5") / "original", WORK=work, **{**QUICK, "EPOCHS": 1}
    )
    name = "decoder.layers.0.fc1"
    parent, first = weights(work / "parent.pt"), weights(work / "stage1/checkpoint_last.pt")
    assert first[f"{name}.weight"].equal(parent[f"{name}.weight"]) and first[f"{name}.lora_up"].any()
    assert (work / "stage2/test.ensemble.fr").exists()
