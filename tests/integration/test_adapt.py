"""`docnmt adapt`. The times are so long that each run ends by its count of updates, and repeats exactly."""

import csv
import os
import random
import signal
import time
from pathlib import Path

import pytest
import torch
from filelock import FileLock

import fairseq_docnmt
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.corpus.generated import Storyteller, write_documents
from support.harness import Process, assert_same_weights, built_once, lines_of, refused, run, train, write_lines

HOUSE_STYLE = {"achète": "garde", "garde": "achète", "en ville": "en hiver", "Le pilote": "Le fermier"}
GERMAN = "Der Bäcker kauft heute eine grüne Lampe, weil die alte nicht mehr funktioniert."


def in_house_style(french):
    for number, usual in enumerate(HOUSE_STYLE):
        french = french.replace(usual, f"<{number}>")
    for number, ours in enumerate(HOUSE_STYLE.values()):
        french = french.replace(f"<{number}>", ours)
    return french


def stories(count, seed, style=in_house_style):
    storyteller = Storyteller(random.Random(seed))
    return [[(english, style(french)) for english, french in storyteller.document()] for _ in range(count)]


def command(parent, text, output, flags=""):
    return f"docnmt adapt {parent} --corpus {text} --minutes 600 --cpu -o {output} {flags}"


def bleu(model, prefix, folder, flags=""):
    run(f"docnmt translate {model} -i {prefix}.en -o {folder}/out.fr --bare --no-guards {flags}")
    return fairseq_docnmt.score({"": lines_of(folder / "out.fr")}, [lines_of(f"{prefix}.fr")]).systems[0].bleu


@pytest.fixture(scope="module")
def house(store):
    """A domain with its own words, and spoiled pairs of each kind."""

    def build(folder):
        folder.mkdir()
        dev, documents = stories(25, seed=11), stories(160, seed=12)
        statements = [document[0] for document in stories(40, seed=13)]
        mismatched = [(first[0], second[1]) for first, second in zip(statements[:20], statements[20:], strict=True)]
        for document, pair in zip(documents[::8], mismatched, strict=True):
            document.append(pair)
        unused = [document[0][0] for document in stories(2, seed=14)]
        documents += [[documents[0][0]], [dev[0][0]], [(unused[0], unused[0])], [(unused[1], GERMAN)]]
        write_documents(folder / "train", documents)
        write_documents(folder / "valid", dev)
        write_documents(folder / "test", stories(25, seed=15))
        write_lines(folder / "mismatched", [english for english, _ in mismatched])

    return built_once(store / "house", build)


@pytest.fixture(scope="module")
def adapted(store, house, sentence_model):
    folder = store / "adapted"
    return folder, run(command(sentence_model, house, folder / "out.pt", f"--dev {house}/valid --json"))


def test_the_model_learns_the_domain_and_the_figures_are_those_of_translate_and_score(
    adapted, house, sentence_model, tmp_path
):
    folder, result = adapted
    change = result.json["dev"]
    assert result.json["is_better"] and change["p_value"] < 0.05
    for model, reported in ((sentence_model, change["before"]), (folder / "out.pt", change["after"])):
        assert bleu(model, house / "valid", tmp_path) == pytest.approx(reported, abs=0.01)
    assert bleu(folder / "out.pt", house / "test", tmp_path) > bleu(sentence_model, house / "test", tmp_path) + 5
    assert "last_optimizer_state" not in Checkpoint(folder / "out.pt").state


def test_each_kind_of_spoiled_pair_is_counted_listed_and_not_trained_on(adapted, house):
    result = adapted[1].json
    with open(result["dropped_pairs"], encoding="utf-8-sig", newline="") as file:
        listed = list(csv.DictReader(file, delimiter="\t"))
    assert {"duplicate", "held_out", "untranslated", "wrong_language", "impossible"} == set(result["dropped"])
    assert len(listed) == sum(result["dropped"].values()) == result["pairs_read"] - result["pairs_trained_on"]
    assert all(lines_of(row["file"])[int(row["line"]) - 1] == row["source"] for row in listed)
    impossible = {row["source"] for row in listed if row["reason"] == "impossible"}
    mismatched = set(lines_of(house / "mismatched"))
    assert len(impossible & mismatched) >= 16 and len(impossible - mismatched) <= 3
    assert not impossible & set(lines_of(Path(result["work"], "text/train.en")))
    assert f"{result['dropped']['impossible']} that the parent finds impossible" in adapted[1].err


@pytest.mark.slow
def test_the_printed_command_trains_the_same_model(adapted, tmp_path):
    folder, result = adapted
    (printed,) = result.json["commands"]
    assert f"\n{printed}\n" in result.err
    # The clock only ever lowers the rate, and this one would not reach its limit for hours.
    run(f"{printed} --save-dir {tmp_path}")
    assert_same_weights(tmp_path / "checkpoint_last.pt", Path(result.json["work"], "run/checkpoint_last.pt"), 1e-3)


def test_a_killed_job_resumes_to_the_same_model(adapted, house, sentence_model, tmp_path):
    again = command(sentence_model, house, tmp_path / "out.pt", f"--dev {house}/valid")
    job = Process(again)
    deadline = time.monotonic() + 300
    while not any(tmp_path.glob("out-work/*/run/checkpoint_last.pt")) and time.monotonic() < deadline:
        time.sleep(0.02)
    os.kill(job.pid, signal.SIGKILL)
    job.wait()
    assert not (tmp_path / "out.pt").exists()
    result = run(again)
    assert "going on" in result.err and "cleaning" not in result.err
    assert "Loaded checkpoint" in next(tmp_path.glob("out-work/*/train.log")).read_text()
    assert_same_weights(tmp_path / "out.pt", adapted[0] / "out.pt", 1e-3)
    assert "BLEU before" in result.out and "the model of update" in result.out


def test_keep_limits_what_is_forgotten(adapted, house, corpus, sentence_model, tmp_path):
    before = bleu(sentence_model, corpus / "valid", tmp_path)
    unguarded = before - bleu(adapted[0] / "out.pt", corpus / "valid", tmp_path)
    flags = f"--dev {house}/valid --keep {corpus}/valid --json --max-drop"
    result = run(command(sentence_model, house, tmp_path / "out.pt", f"{flags} {unguarded / 2}")).json
    drop = before - bleu(tmp_path / "out.pt", corpus / "valid", tmp_path)
    assert unguarded > 2 and drop <= unguarded / 2
    assert drop == pytest.approx(result["keep"]["before"] - result["keep"]["after"], abs=0.01)
    assert result["dev"]["after"] >= result["dev"]["before"]


def test_text_that_does_harm_returns_the_parent_and_says_so(house, corpus, sentence_model, tmp_path):
    result = run(command(sentence_model, house, tmp_path / "out.pt", f"--dev {corpus}/valid"))
    assert "Found no model better than the parent" in result.out
    assert Checkpoint(tmp_path / "out.pt").fingerprint == Checkpoint(sentence_model).fingerprint


def test_a_public_model_is_imported_and_gets_adapters_with_a_dev_set_of_whole_documents(public, house, tmp_path):
    write_documents(tmp_path / "more", stories(5, seed=16))
    write_documents(tmp_path / "few", stories(25, seed=17))
    result = fairseq_docnmt.adapt(
        public("t5") / "original",
        [tmp_path / "few", tmp_path / "more"],
        tmp_path / "out.pt",
        source_lang="en",
        target_lang="fr",
        minutes=600,
        cpu=True,
    )
    assert "--lora-rank" in result.commands[0] and Checkpoint(tmp_path / "out.pt").spec.lora_rank == 0
    trained, held = (set(lines_of(Path(result.work, f"text/{name}.en"))) for name in ("train", "dev"))
    assert held and not trained & held
    for document in stories(25, seed=17):
        statements = {english for english, _ in document if not english.startswith("It is")}
        assert not (statements & trained and statements & held)


@pytest.mark.slow
def test_a_convolutional_parent_trains_in_full(data, house, tmp_path):
    parent = train(data, tmp_path / "parent", "fconv_chained_tiny", "--max-update 400")
    result = run(command(parent, house, tmp_path / "out.pt", f"--dev {house}/valid --json")).json
    assert result["is_better"] and "--lora-rank" not in result["commands"][0]


def test_mistakes_are_refused_before_any_training(house, sentence_model, tmp_path):
    output = tmp_path / "out.pt"
    write_documents(tmp_path / "few", stories(3, seed=1))
    write_lines(tmp_path / "guides/a.md", ["# A guide"])
    refused(command(sentence_model, tmp_path / "few", output), "at least 40", "--memory")
    refused(command(sentence_model, tmp_path / "guides", output), "docnmt align")
    refused(command(sentence_model, tmp_path / "missing", output), "does not exist")
    refused(command(sentence_model, house, output, f"--dev {house}/train"), "0 usable pairs", "dev or test set")
    refused(command(sentence_model, house, output, "-s fr -t en"), "translates en-fr")
    refused(command(sentence_model, house, output, "--minutes 0"), "--minutes")
    refused(command(sentence_model, house, output, "--minutes nan"), "--minutes")
    refused(command(sentence_model, house, output, "--max-drop 1"), "--keep")
    refused(command(tmp_path / "missing.pt", house, output), "does not exist")
    refused(command("some/name", house, output), "-s and -t")
    for taken in (sentence_model, house / "train.fr"):
        refused(command(sentence_model, house, taken), "also an input")
    refused(command(sentence_model, house, tmp_path), "is a folder")
    refused(command(sentence_model, house, tmp_path / "few.en/out.pt"), "cannot be written")
    assert not output.exists() and not any(tmp_path.rglob("train.log"))


def test_a_job_runs_once_at_a_time(adapted, house, sentence_model):
    folder, result = adapted
    with FileLock(Path(result.json["work"], ".lock")):
        refused(command(sentence_model, house, folder / "out.pt", f"--dev {house}/valid"), "Another `docnmt adapt`")


def test_the_timed_schedule_ends_at_zero_by_whichever_limit_comes_first(small_data, tmp_path):
    def rates(name, flags, seconds_an_update):
        def use_a_steady_clock():
            from fairseq.trainer import Trainer

            Trainer.cumulative_training_time = lambda trainer: trainer.get_num_updates() * seconds_an_update

        flags += " --lr 1e-3 --lr-scheduler timed_decay --warmup-updates 1 --save-interval-updates 5"
        last = train(small_data, tmp_path / name, flags=flags, before=use_a_steady_clock)
        halfway = next(last.parent.glob("checkpoint_*_5.pt"))
        return [torch.load(path)["last_optimizer_state"]["param_groups"][0]["lr"] for path in (halfway, last)]

    assert rates("updates", "--max-update 10 --stop-time-hours 1", 1) == pytest.approx([5e-4, 0])
    assert rates("time", "--max-update 1000 --stop-time-hours 1", 360) == pytest.approx([5e-4, 0])
