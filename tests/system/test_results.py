"""The scripts behind docs/results.md."""

import json
import random
import shlex
import shutil

import pytest

from fairseq_docnmt.corpus.generated import write_generated_corpus
from support.harness import ROOT, lines_of, refused, run, validations, write_lines
from support.recipes import bleu_of, run_recipe, run_shell

QUICK = {"BEAM": 1, "TRAIN_FLAGS": "--cpu --num-workers 0", "TRANSLATE_FLAGS": "--max-len 12"}


def script(name, *arguments):
    return run(shlex.join(map(str, ["python3", ROOT / "examples/results" / name, *arguments]))).out


def rows_of(table):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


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
def test_picked_chapters_are_in_one_split(seed, tmp_path):
    write_books(tmp_path / "all", seed)
    script("pick_books.py", tmp_path / "all", "--books", "a", "c", "--every", 4, "-o", tmp_path)
    lines = {name: lines_of(tmp_path / f"{name}.en") for name in ("all", "train", "valid", "test", "mono")}
    chapters = [{line.split()[0] for line in lines[name]} for name in ("train", "valid", "test", "mono")]
    assert list(map(len, chapters)) == [6, 3, 3, 6] and len(set.union(*chapters)) == 18
    assert lines["mono"] and all(line.startswith("b/") for line in lines["mono"])


def test_an_unknown_book_is_named(tmp_path):
    write_books(tmp_path / "all", 0)
    refused(f"python3 {ROOT}/examples/results/pick_books.py {tmp_path}/all --books a zola -o {tmp_path}/out", "zola")
    assert not (tmp_path / "out").exists()


def test_a_gain_over_seeds_has_welchs_interval(tmp_path):
    reference = [f"word{index} one two three four five" for index in range(20)]
    right = {"baseline": [10, 12], "joint-both": [14, 16]}
    for name, counts in right.items():
        for seed, count in enumerate(counts, 1):
            work = tmp_path / f"tiny/seed{seed}"
            write_lines(work / "data/raw/test.fr", reference)
            write_lines(work / name / "test.fr", reference[:count] + ["a b c d e f"] * (20 - count))
            write_lines(work / name / "validations.jsonl", [json.dumps({"target_loss": seed})])
    baseline, joint = rows_of(script("tables.py", "zhang", tmp_path))
    assert baseline[:4] == ["tiny: Baseline", "1.500", "50.00, 60.00", "55.00"]
    # The standard error is 5 * sqrt(2), and t is 4.303 at two degrees of freedom.
    assert joint[2:] == ["70.00, 80.00", "75.00", "+20.00", "-10.42 to +50.42", "+0.84"]


@pytest.mark.slow
def test_zhangs_rows_end_at_one_update_and_the_table_has_their_scores(tmp_path):
    corpus, work = tmp_path / "corpus", tmp_path / "work/tiny"
    write_generated_corpus(corpus, 12, 2)
    for ending in ("en", "docids"):
        shutil.copy(corpus / f"train.{ending}", corpus / f"mono.{ending}")
    run_recipe("results/zhang.sh", CORPUS=corpus, WORK=work, SEEDS="3 4", UPDATES=4, VOCAB_SIZE=400, **QUICK)
    for name, row in zip(
        ("baseline", "joint-both", "finetune-both"), rows_of(script("tables.py", "zhang", work.parent)), strict=True
    ):
        runs = [work / f"seed{seed}" / name for seed in (3, 4)]
        assert [validations(folder)[-1]["updates"] for folder in runs] == [6, 6]
        assert len({validations(folder)[-1]["target_loss"] for folder in runs}) == 2
        assert row[2] == ", ".join(bleu_of(folder / "test.fr", corpus / "test.fr") for folder in runs)


@pytest.mark.slow
def test_khans_rows_are_tested_on_the_first_corpus(sentence_model, tmp_path):
    for seed, name in enumerate(("first", "second")):
        write_generated_corpus(tmp_path / name, 12, 2, seed)
    work = tmp_path / "work"
    inputs = {"CORPORA": f"{tmp_path}/first {tmp_path}/second", "PARENT": sentence_model, "WORK": work}
    run_recipe("results/khan.sh", SIZE="tiny", ARCH="sentence_transformer_tiny", EPOCHS=2, **inputs, **QUICK)
    rows = rows_of(script("tables.py", "khan", work))
    for name, row in zip(("alone", "stage1", "stage2"), rows, strict=True):
        outputs = (work / name / "test.fr", work / name / "test.ensemble.fr")
        assert row[2:4] == [bleu_of(output, tmp_path / "first/test.fr") for output in outputs]
    assert float(rows[1][4].split(" / ")[0]) == pytest.approx(float(rows[1][2]) - float(rows[0][2]), abs=0.011)


@pytest.mark.slow
def test_a_public_models_rows_have_a_memory_or_training_or_both(small_corpus, sentence_model, tmp_path):
    corpus = shutil.copytree(small_corpus, tmp_path / "domain")
    for split in ("train", "valid", "test"):
        write_lines(corpus / f"{split}.fr", [line.replace("est", "reste") for line in lines_of(corpus / f"{split}.fr")])
    work = tmp_path / "work"
    run_shell(
        [ROOT / "examples/results/public.sh"], PARENT=sentence_model, CORPUS=corpus, WORK=work / "domain", MINUTES=1
    )
    scores = [
        bleu_of(work / f"domain/{name}.fr", corpus / "test.fr") for name in ("imported", "memory", "adapted", "both")
    ]
    assert [row[1] for row in rows_of(script("tables.py", "public", work))] == scores
    assert all(float(score) > float(scores[0]) for score in scores[1:])
