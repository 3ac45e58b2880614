"""No command harms a file, reuses a stale one, or trips over a legal name or damage."""

import os
import select
import shutil
import sys
import threading

import pytest
from lxml import html

from fairseq_docnmt import UserError, convert, describe, score_files
from fairseq_docnmt.atomic import write_text
from support.harness import (
    ROOT,
    Process,
    generate_command,
    lines_of,
    prepare,
    refused,
    run,
    train,
    train_command,
    write_lines,
)
from support.recipes import run_shell
from support.samples import EN, FR, sgml

STORED = ROOT / "tests/stored/version1"
QUICK = "--beam 1 --max-len 30"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "data", "data")
    for ending in ("en", "fr", "docids"):
        shutil.copy(f"data/raw/test.{ending}", f"t.{ending}")
    os.mkdir("run")
    shutil.copy(STORED / "joint.pt", "run/checkpoint_best.pt")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_command_writes_over_its_input_under_any_name(here, sentence_model):
    os.symlink("t.en", "link")
    os.link("t.docids", "hard")
    run(f"docnmt export {sentence_model} --to fairseq -o stock")
    before, model = contents(here), "run/checkpoint_best.pt"
    for command in [
        f"translate {model} -i t.en -o ./link",
        f"translate {model} -i t.en --docids t.docids -o hard",
        f"translate {model} -i t.en -o {here}/{model}",
        "convert t.en t.fr -o t",
        f"average {model} {model} -o {model}",
        f"average {model} {model} --tune t -o t.fr",
        "import stock -o stock/model.pt",
        "import stock -o stock/dict.fr.txt",
        f"report run --data data -o {model}",
        "report run --data data -o data/raw/test.fr",
        "prepare -s en -t fr --validpref data/raw/test --like data --destdir data",
    ]:
        refused(f"docnmt {command}", "input")
    refused(f"docnmt translate {model} -o t.en", "input", before=lambda: os.dup2(os.open("t.en", os.O_RDONLY), 0))
    assert contents(here) == before


@pytest.mark.parametrize("leftover", ["p.docids", "p.docs", "p.fr.1", "p.fr.1.gz"])
def test_a_leftover_that_would_join_converted_text_is_named(leftover, here):
    write_lines(leftover, ["mine"])
    before = contents(here)
    with pytest.raises(UserError, match=leftover):
        convert(["t.en", "t.fr"], "p")
    assert contents(here) == before


@pytest.mark.parametrize("leftover", ["train1.en-fr.en.idx", "raw/test.fr.1"])
def test_so_is_one_that_would_join_a_data_folder(leftover, here):
    write_lines(f"data/{leftover}", ["mine"])
    refused("docnmt prepare -s en -t fr --trainpref t --testpref t --like data --destdir data", leftover)


def test_modes_links_and_appending_are_respected(here):
    write_lines("private", ["old"])
    os.chmod("private", 0o600)
    os.symlink("private", "soft")
    write_text("soft", "new\n")
    os.link("private", "hard")
    write_text("hard", "newer\n")
    assert (os.stat("private").st_mode & 0o777, os.path.islink("soft"), lines_of("private")) == (0o600, True, ["newer"])
    os.chmod("data", 0o750)
    os.chmod("data/raw/test.fr", 0o640)
    run("docnmt prepare -s en -t fr --testpref t --like data --destdir data")
    assert [os.stat(path).st_mode & 0o777 for path in ("data", "data/raw/test.fr")] == [0o750, 0o640]
    for descriptor, name in ((1, "/dev/stdout"), (7, "/dev/fd/7")):
        write_lines("log", ["earlier"])
        appending = lambda descriptor=descriptor: os.dup2(os.open("log", os.O_WRONLY | os.O_APPEND), descriptor)  # noqa: E731
        run(f"docnmt translate run/checkpoint_best.pt -i t.en {QUICK} -o {name}", before=appending)
        assert lines_of("log")[0] == "earlier" and len(lines_of("log")) == 1 + len(lines_of("t.en"))


def test_the_report_reuses_only_what_the_same_things_made(here):
    def decodes(flags=QUICK):
        return run(f"docnmt report run --data data -o r.html --documents 0 {flags}").err.count("translating")

    def bleu():
        return html.parse("r.html").xpath("//table//td[2]/text()")[0]

    shutil.copy("t.fr", "run/test.fr")
    assert (decodes(), decodes(), decodes("--beam 2 --max-len 9")) == (1, 0, 1)
    assert lines_of("run/test.fr") == lines_of("t.fr") and float(bleu()) < 100
    os.remove("run/test.fr")
    for language in ("en", "fr"):
        write_lines(f"new.{language}", lines_of(f"t.{language}")[::-1])
    assert decodes() == 0
    run("docnmt prepare -s en -t fr --testpref new --like data --destdir data")
    assert "left out" in run("docnmt report run --data data -o r.html --no-decode").err
    assert decodes() == 1 and bleu() == f"{score_files(['run/test.fr'], ['new.fr']).systems[0].bleu:.2f}"
    shutil.copy2(STORED / "explicit.pt", "run/checkpoint_best.pt")
    assert decodes() == 1


def test_the_report_lends_its_data_to_a_stock_baseline(here, sentence_model, small_data):
    run(f"docnmt export {sentence_model} --to fairseq -o stock")
    shutil.copy("stock/model.pt", "run/checkpoint_best.pt")
    run(f"docnmt report run --data {small_data} -o r.html {QUICK}")
    assert float(html.parse("r.html").xpath("//table//td[2]/text()")[0]) > 50
    run(f"docnmt prepare -s en --only-source --validpref t --like {small_data} --destdir mono")
    refused("docnmt translate stock/model.pt --data mono", "mono holds one language")


def test_a_recipe_redoes_a_step_when_and_only_when_its_inputs_change(here):
    script = f"""source {ROOT}/examples/common.sh
    {{ prepare work/data -t fr --testpref test=t --like data
      translate work/data/raw/test work/out run/checkpoint_best.pt --max-len 5 --beam "$BEAM"; }} 2>&1"""

    def steps(beam=1):
        return [line.split()[2] for line in run_shell(["bash", "-c", script], BEAM=beam).split("\n") if line[:1] == "$"]

    assert (steps(), steps(), steps(beam=2)) == (["prepare", "translate"], [], ["translate"])
    write_lines("t.en", [line.replace("The", "A") for line in lines_of("t.en")])
    assert steps(beam=2) == ["prepare", "translate"]


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize(
    "name", ["train.en-fr.fr.bin", "train.en-fr.en.idx", "valid.documents.npz", "dict.fr.txt", "spm.en.model"]
)
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_short_file_of_a_data_folder_is_named_before_training(name, share, small_data, tmp_path):
    path = shutil.copytree(small_data, tmp_path / "data") / name
    content = path.read_bytes()[: int(share * path.stat().st_size)]
    path.write_bytes(content[: content.rfind(b"\n") + 1] if name.endswith(".txt") else content)
    assert (
        "begin training" not in refused(train_command(path.parent, tmp_path / "run", flags="--max-update 1"), name).out
    )


def test_a_changed_byte_of_a_checkpoints_weights_is_found(here):
    content = bytearray((STORED / "joint.pt").read_bytes())
    content[content.index(b"/data/0") + 500] ^= 1
    (here / "run/checkpoint_best.pt").write_bytes(content)
    refused("docnmt translate run/checkpoint_best.pt -i t.en", "damaged")
    refused(generate_command("data", "run/checkpoint_best.pt"), "damaged")
    refused("docnmt translate run -i t.en", "is a folder", "run/checkpoint_best.pt")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("name", ["caf\udce9", "12:30", "a|b [*]$\n=x"])
def test_any_legal_name_works_in_every_format(name, here):
    shutil.copytree("run", name)
    shutil.copy("t.fr", name)
    convert(["t.en", "t.fr", "t.docids"], f"{name}/{name}")
    quoted, as_bytes = f"'{name}'", lambda: sys.stdout.reconfigure(errors="strict")
    run(f"docnmt translate {quoted}/checkpoint_best.pt:run/checkpoint_best.pt -i t.en {QUICK} -o {quoted}/out")
    assert (
        run(f"docnmt score {quoted}/t.fr --ref t.fr --json", before=as_bytes).json["systems"][0]["name"]
        == f"{name}/t.fr"
    )
    for style, lines in (("text", 6), ("markdown", 6), ("latex", 9)):
        assert run(f"docnmt table {quoted}/t.fr --ref t.fr --format {style}").out.count("\n") == lines
    run(f"docnmt report {quoted} --data data -o {quoted}/r.html {QUICK}")


def test_a_colon_may_stand_in_the_name_of_data_or_of_a_parent(small_corpus, small_data, sentence_model, tmp_path):
    data = prepare(small_corpus, tmp_path / "12:30", f"--like {small_data}")
    parent = shutil.copy(sentence_model, tmp_path / "a:b.pt")
    child = train(
        f"{data}:{small_data}", tmp_path / "run", flags=f"--init-from {parent} --replay {data} --max-update 1"
    )
    assert describe(child)["lineage"][-1]["parents"] == [str(parent)]


def test_markup_through_a_named_pipe_is_read_as_markup(here):
    for name, text in (("output", sgml("tstset", "", FR)), ("reference", "\n".join(FR))):
        os.mkfifo(name)
        threading.Thread(target=write_lines, args=(name, [text]), daemon=True).start()
    (system,) = score_files(["output"], ["reference"]).systems
    assert (system.name, round(system.bleu)) == ("output", 100)


def test_a_slow_pipe_is_answered_while_it_waits(here):
    (read_in, write_in), (read_out, write_out) = os.pipe(), os.pipe()

    def connect():
        os.dup2(read_in, 0), os.dup2(write_out, 1), os.close(write_in)
        sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115

    command, answers = f"docnmt translate run/checkpoint_best.pt {QUICK}", b""
    process = Process(command, before=connect)
    try:
        for count, line in enumerate(EN, 1):
            os.write(write_in, f"{line}\n".encode())
            while answers.count(b"\n") < count:
                assert select.select([read_out], [], [], 60)[0]
                answers += os.read(read_out, 1000)
    finally:
        os.close(write_in)
    assert process.wait().code == 0 and answers.decode() == run(command, stdin="\n".join(EN)).out
