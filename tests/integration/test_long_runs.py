"""What goes with the translation of a file: its review page, its progress bar, and going on after a kill."""

import json
import logging
import lzma
import os
import shutil
import signal
import sys

import lxml.html
import pytest
import torch

from fairseq_docnmt import Translator, UserError, translate_file
from fairseq_docnmt.search.pruned.beam import ShrinkingBeams
from fairseq_docnmt.search.search import Search
from support.harness import ROOT, Process, lines_of, refused, run, slow, write_lines
from support.samples import sgml

MODEL = ROOT / "tests/stored/version1/joint.pt"
LINES = [line for line in lines_of(ROOT / "tests/stored/version1/data/raw/test.en") if line][:6]
OPTIONS = {"beam": 2, "max_len": 8, "batch_size": 2}
FLAGS = "--beam 2 --max-len 8 --batch-size 2"
INPUTS = {
    "a.txt": [*LINES[:3], "", *LINES[3:]],
    "a.md": [f"{line}\n" for line in LINES],
    "a.sgm": [sgml("srcset", "", LINES[:3])],
}


@pytest.fixture(scope="module", params=[None, 0], ids=["pruned", "exact"])
def translator(request):
    return Translator.load(MODEL, prune=request.param, **OPTIONS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in INPUTS.items():
        write_lines(tmp_path / name, lines)
    return tmp_path


def before_batch(number, action, set_attribute=setattr):
    """Return the list of the batches that are searched from now on."""
    searched = []

    def counting(function):
        def counted(*arguments):
            if len(searched) == number:
                action()
            searched.append(arguments)
            return function(*arguments)

        return counted

    set_attribute(Search, "decode", counting(Search.decode))
    set_attribute(ShrinkingBeams, "collect", counting(ShrinkingBeams.collect))
    return searched


def batches_of(translator, source="a.txt", output="out", stops_at=None, **keywords):
    with pytest.MonkeyPatch.context() as patch:
        searched = before_batch(stops_at, lambda: signal.default_int_handler(signal.SIGINT, None), patch.setattr)
        try:
            translate_file(translator, source, output, **keywords)
        except KeyboardInterrupt:
            assert len(searched) == stops_at
    return len(searched)


def reviewed(path):
    rows = lxml.html.parse(path).xpath("//tbody/tr")
    return sorted((int(row[0].text), row[1][0].text, row[2][0].text) for row in rows)


@pytest.mark.parametrize("name", INPUTS)
def test_the_page_holds_what_json_gives_and_changes_no_translation(name, translator, folder):
    translate_file(translator, name, "alone")
    translate_file(translator, name, "out", review="a.html")
    translate_file(translator, name, "json", review="json.html", as_json=True)
    results = [json.loads(line) for line in lines_of(folder / "json")]
    expected = [(each["line"], each["source"], each["translation"]) for each in results if each["source"]]
    assert reviewed("a.html") == reviewed("json.html") == expected
    assert (folder / "out").read_bytes() == (folder / "alone").read_bytes() and not list(folder.glob(".*"))


def test_the_command_reviews_a_pipe_but_no_conversation():
    printed = run(f"docnmt translate {MODEL} {FLAGS} --review a.html", stdin=LINES[0]).out
    assert reviewed("a.html") == [(1, LINES[0], printed.strip())]
    refused(f"docnmt translate {MODEL} --interactive --review a.html", "--review", "--interactive")


def test_a_bad_place_for_the_page_is_refused_before_any_search(folder, monkeypatch):
    shutil.copy(MODEL, "model.pt")
    translator = Translator.load("model.pt", glossary=write_lines(folder / "terms.tsv", ["lamp\tlampe"]))
    monkeypatch.delattr(Search, "flow")
    os.mkdir("folder.html")
    os.link("a.txt", "input.html")
    for name in ("model.pt", "terms.tsv", "out.html"):
        os.symlink(name, f"{name}.html")
    before = sorted(os.listdir())
    reasons = dict.fromkeys(["input.html", "model.pt.html", "terms.tsv.html"], "also an input")
    reasons |= dict.fromkeys(["out.html", "folder.html/../out.html", "out.html.html", "out.html/a.html"], "its own")
    reasons |= {"folder.html": "is a folder", "a.md/a.html": "Not a directory", "-": ".html", "other.pt": ".html"}
    for review, reason in reasons.items():
        with pytest.raises((UserError, OSError), match=reason):
            translate_file(translator, "a.txt", "out.html", plain=True, review=review)
    with pytest.raises(UserError, match="its own"):
        os.symlink("/dev/stdout", "folder.html/printed.html")
        translate_file(translator, "a.txt", review="folder.html/printed.html")
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("name", INPUTS)
def test_the_bar_has_a_total_and_is_drawn_only_on_a_terminal(name, translator, capsys, monkeypatch):
    translate_file(translator, name, "out")
    assert "translating" not in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    translate_file(translator, name, "out")
    total = {"a.txt": 7, "a.md": 6, "a.sgm": 3}[name]
    assert f" 0/{total} " in capsys.readouterr().err


@pytest.mark.parametrize(("name", "stop"), [("a.md", signal.SIGKILL), slow("a.txt", signal.SIGINT)])
def test_a_killed_command_goes_on_to_the_same_result(name, stop, translator, folder):
    total = batches_of(translator, name, "unbroken", as_json=True, review="unbroken.html")
    command = f"docnmt translate {MODEL} {FLAGS} -i {name} -o out --json --review out.html"
    command += " --prune 0" * (translator.options.prune == 0)
    assert Process(command, before=lambda: before_batch(2, lambda: os.kill(os.getpid(), stop))).wait().code
    assert not list(folder.glob("out*"))
    spare = translator.search.prunes  # The sentences that were under way start again, and may end in other groups.
    assert "going on" in run(command, before=lambda: before_batch(total - 2 + spare, sys.exit)).err
    assert (folder / "out.html").read_bytes() == (folder / "unbroken.html").read_bytes()
    for ours, unbroken in zip(*(map(json.loads, lines_of(folder / name)) for name in ("out", "unbroken")), strict=True):
        assert ours == {**unbroken, "score": pytest.approx(unbroken["score"], abs=1e-4)}
    assert not list(folder.glob(".*"))


def test_another_model_or_setting_starts_over(translator, caplog):
    caplog.set_level(logging.INFO, "fairseq_docnmt")
    changed = Translator.load(MODEL, **OPTIONS)
    with torch.no_grad():
        next(changed.ensemble.models[0].parameters())[5, 0] += 1e-3
    for later in (changed, Translator.load(MODEL, **OPTIONS, lenpen=2.0)):
        batches_of(translator, stops_at=2)
        assert batches_of(later) == batches_of(later)
    assert caplog.text.count("starting over") == 2 and "going on" not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"stock_generator": True}, {"int8": True}, {"dtype": "bfloat16"}], ids=str)
@pytest.mark.parametrize("name", ["version1/fconv.pt", "version2/concat.pt", "version2/imported.pt.xz"])
def test_every_kind_of_search_goes_on(name, options, folder):
    path = MODEL.parents[1] / name
    if path.suffix == ".xz":
        (folder / "model.pt").write_bytes(lzma.decompress(path.read_bytes()))
        path = folder / "model.pt"
    translator = Translator.load(path, **OPTIONS, **options, nbest=2)
    total = batches_of(translator, output="unbroken", as_json=True)
    batches_of(translator, stops_at=2)
    assert batches_of(Translator.load(path, **OPTIONS, **options, nbest=2), as_json=True) == total - 2
    # A process's first rows read the weights before they are laid out, which changes a score's last digits.
    for ours, unbroken in zip(lines_of(folder / "out"), lines_of(folder / "unbroken"), strict=True):
        assert json.loads(ours) == json.loads(unbroken, parse_float=lambda text: pytest.approx(float(text), abs=1e-4))


def test_a_second_run_is_refused_and_leaves_the_record_of_the_first(translator, folder, monkeypatch):
    def second_run():
        record = (folder / ".out.resume").read_bytes()
        with pytest.raises(UserError, match="Another command"):
            translate_file(translator, "a.md", "out")
        assert record and (folder / ".out.resume").read_bytes() == record

    assert before_batch(1, second_run, monkeypatch.setattr) == []
    translate_file(translator, "a.txt", "out")
    assert len(lines_of(folder / "out")) == len(INPUTS["a.txt"])


def test_standard_output_and_a_run_that_found_nothing_leave_no_record(translator, folder):
    batches_of(translator, output="-", stops_at=2)
    batches_of(translator, stops_at=0)
    assert not list(folder.glob(".*"))
