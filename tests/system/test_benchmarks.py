"""Each job of benchmarks/run.py at its smallest size. Times are not judged, so forks stand in for new interpreters."""

import json
import lzma
import os
import runpy
import shlex
import shutil
import sys
import traceback

import pytest

from support.harness import ROOT, in_a_fork, lines_of, refused, run
from support.public_models import import_from_hub

STORED = ROOT / "tests/stored/version1"
OUR_SIDES = ["translate", "ours, greedy", "ours, int8", "translate, int8"]
RUN = f"python3 {ROOT}/benchmarks/run.py --device cpu --threads 1 --repeats 1"


class ForkedWorker:
    """As much of Popen as the decoding jobs use."""

    def __init__(self, command, **settings):
        requests, answers = os.pipe(), os.pipe()
        sys.stdout.flush()  # Or the worker would answer with what is still buffered here.
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.dup2(requests[0], 0)
                os.dup2(answers[1], 1)
                os.closerange(3, 1024)  # A worker ends when the last copy of its pipe is closed.
                sys.stdin, sys.argv = open(0, closefd=False), list(map(str, command[1:]))  # noqa: SIM115
                runpy.run_path(sys.argv[0], run_name="__main__")
            except BaseException:
                traceback.print_exc()
                sys.stderr.flush()
            finally:
                os._exit(0)
        os.close(requests[0])
        os.close(answers[1])
        self.stdin, self.stdout = open(requests[1], "w"), open(answers[0])  # noqa: SIM115

    def communicate(self):
        self.stdin.close()
        os.waitpid(self.pid, 0)


def fork_instead_of_starting_python():
    sys.path.insert(0, str(ROOT / "benchmarks"))
    import decoding
    from setting import Setting

    def time_a_fork(setting, command):
        if command[0] != sys.executable:  # The shell script of `prepare` tests the real timer.
            return time_a_process(setting, command)
        if command[1] != "-m":
            return 1.0, 1, run(shlex.join(["python3", *map(str, command[1:])])).out
        program = command[2].replace("fairseq_docnmt", "docnmt").replace("fairseq_cli.", "fairseq-")
        return 1.0, 1, run(shlex.join([program, *map(str, command[3:])])).out

    time_a_process, Setting._time = Setting._time, time_a_fork
    decoding.Popen = ForkedWorker


def model_folder(folder, data, checkpoint=None):
    """As public models come: model.pt, dictionaries, and one subword model."""
    folder.mkdir()
    for path in data.glob("dict.*.txt"):
        shutil.copy(path, folder)
    for name, copy in (("spm.en.model", "spm.model"), ("bpecodes.en", "bpecodes")):
        if (data / name).exists():
            shutil.copy(data / name, folder / copy)
    if checkpoint:
        shutil.copy(checkpoint, folder / "model.pt")
    return folder


@pytest.fixture
def benchmark(small_corpus, data, sentence_model, tmp_path):
    transformer = model_folder(tmp_path / "transformer", data, sentence_model)
    fconv = model_folder(tmp_path / "fconv", STORED / "moses-data", STORED / "fconv.pt")
    inputs = f"--corpus {small_corpus} --mono {small_corpus}/train --transformer {transformer} --fconv {fconv}"

    def rows_of(job, flags):
        command = f"{RUN} {job} {inputs} --work {tmp_path}/work {flags}"
        printed = run(command, before=fork_instead_of_starting_python).out
        rows = json.loads((tmp_path / f"work/{job}.json").read_text())
        assert all(f"| {row.get('side') or row['job']} " in printed for row in rows)
        return rows

    return rows_of


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("job", "further_sides"),
    [
        ("transformer", [*OUR_SIDES, "CTranslate2", "CTranslate2, int8", "CTranslate2, greedy"]),
        ("fconv", []),
        ("ensemble", []),
    ],
)
def test_a_decoding_job_finds_the_lines_of_stock_fairseq(benchmark, job, further_sides):
    stock, ours, *further = benchmark(job, "--every 6 --batch-sizes 8")
    assert [row["side"] for row in (stock, ours, *further)] == ["stock fairseq", "ours", "ours, pruned", *further_sides]
    assert ours["% lines as stock"] == 100 and ours["BLEU"] == stock["BLEU"] > 0
    assert stock["times stock"] == 1
    assert ours["times stock"] == pytest.approx(ours["sentences a second"] / stock["sentences a second"])
    assert all(row["batch"] in (8, None) and row["peak MB"] > 0 and row["BLEU"] > 0 for row in (ours, *further))


def test_the_first_side_that_is_left_is_the_base_of_the_ratios(benchmark):
    ours, pruned = benchmark("fconv", "--every 12 --batch-sizes 8 --without 'stock fairseq'")
    assert (ours["side"], ours["times stock"], pruned["side"]) == ("ours", 1, "ours, pruned")


def test_the_generate_job_finds_the_lines_of_stock_fairseq(benchmark):
    rows = benchmark("generate", "--every 200")
    assert {row["side"]: row["% lines as stock"] for row in rows} == {"stock fairseq": 100, "ours": 100}


@pytest.mark.slow
def test_the_training_job_gives_each_side_the_same_work(benchmark, corpus, tmp_path):
    joined = model_folder(tmp_path / "joined", STORED / "data")
    stock, ours, joint = benchmark("training", f"--size tiny --updates 2 --corpus {corpus} --transformer {joined}")
    assert 2000 < stock["target tokens an update"] == ours["target tokens an update"] <= 4096
    assert [ours["target loss"], joint["target loss"]] == pytest.approx([stock["target loss"]] * 2, rel=0.1)
    assert joint["times stock"] == pytest.approx(joint["target tokens a second"] / stock["target tokens a second"])


def test_the_fconv_training_job_gives_both_sides_the_same_work(benchmark):
    stock, ours = benchmark("fconv-training", "--size tiny --updates 2")
    assert stock["target tokens an update"] == ours["target tokens an update"]
    assert ours["target loss"] == pytest.approx(stock["target loss"], rel=0.1)


@pytest.mark.slow
def test_the_public_job_finds_the_lines_of_transformers(benchmark, tmp_path):
    import_from_hub("google-t5/t5-small", tmp_path / "reachable.pt")
    flags = "--public google-t5/t5-small --every 20 --batch-sizes 2"
    theirs, ours, *_ = benchmark("public", flags)
    assert theirs["side"] == "transformers" and ours["% lines as stock"] == 100


@pytest.mark.slow
def test_graphs_take_few_launches_and_an_ensemble_hardly_more(benchmark):
    rows = {(row["side"], row["members"]): row for row in benchmark("operations", "--every 12 --max-len 8")}
    one, four = rows["ours", 1], rows["ours", 4]
    eager_one, eager_four = (rows["ours, no CUDA graphs", members]["launches"] for members in (1, 4))
    assert one["launches"] < eager_one / 2 and one["graphs in all"] == 1
    assert eager_four > 2 * eager_one and four["launches"] < 1.3 * one["launches"]


@pytest.mark.slow
def test_the_prepare_job_binarises_the_same_text_on_both_sides(benchmark, small_corpus, tmp_path):
    stock, ours = benchmark("prepare", "--vocab-size 400")
    assert stock["peak MB"] > 50 and ours["times stock"] == pytest.approx(stock["seconds"] / ours["seconds"])
    sentences = len(lines_of(small_corpus / "train.en"))
    assert f"{sentences} sents" in (tmp_path / "work/stock-data/preprocess.log").read_text()
    assert run(f"docnmt inspect {tmp_path}/work/our-data --json").json["splits"]["train"]["sentences"] == sentences


def test_the_scaling_job_takes_ten_times_the_input(benchmark, small_corpus):
    translated, prepared = len(lines_of(small_corpus / "test.en")[::10]), len(lines_of(small_corpus / "train.en"))
    assert [(row["job"], row["lines"]) for row in benchmark("scaling", "--every 10")] == [
        *(("translate", translated * times) for times in (1, 10)),
        *(("prepare", prepared * times) for times in (1, 10)),
    ]


def test_a_job_names_the_model_that_it_lacks(small_corpus, tmp_path):
    refused(f"{RUN} fconv --corpus {small_corpus} --work {tmp_path}", "--fconv")


@pytest.mark.slow
def test_a_random_model_is_made_from_compressed_text_and_leaves_real_ones_their_length(small_corpus, tmp_path):
    corpus = shutil.copytree(small_corpus, tmp_path / "compressed")
    for path in corpus.glob("train.*"):
        path.with_name(f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes()))
        path.unlink()

    def check():
        sys.path.insert(0, str(ROOT / "benchmarks"))
        import stand_ins
        from setting import Setting

        given = {"corpus": corpus, "transformer": "real", "fconv": "real", "work": tmp_path / "work"}
        setting = Setting(
            **dict.fromkeys(Setting.__annotations__) | given | {"size": "tiny", "vocab_size": 100, "max_len": 200}
        )
        stand_ins.fill_in(setting, needs_public=True)
        assert setting.checkpoint("public").exists()
        assert setting.max_lens == {"transformer": 200, "fconv": 200, "public": stand_ins.OUTPUT_TOKENS}

    in_a_fork(check)
