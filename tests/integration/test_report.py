import re

import pytest
from lxml import html

from fairseq_docnmt import score_files
from fairseq_docnmt.cli.main import build_parser
from fairseq_docnmt.corpus.generated import write_generated_corpus
from fairseq_docnmt.reporting.page import Page
from fairseq_docnmt.reporting.report import _Report
from support.harness import lines_of, prepare, refused, run, train, write_lines

HOSTILE = "<img src=x onerror=alert(1)> $a^"


def test_the_report_shows_a_chain_and_escapes_all_text(small_data, small_corpus, sentence_model, tmp_path):
    write_generated_corpus(tmp_path / "domain", 20, 4, seed=5)
    for ending in ("en", "fr", "docids"):
        write_lines(
            tmp_path / f"domain/test.{ending}",
            [f"</div><script>{HOSTILE}", *lines_of(tmp_path / f"domain/test.{ending}")],
        )
    data = prepare(tmp_path / "domain", tmp_path / "data", f"--like {small_data}")
    first = train(
        small_data,
        tmp_path / "first",
        "joint_skip_thought_transformer_tiny",
        f"--init-from {sentence_model} --max-epoch 2",
    )
    train(data, tmp_path / "second", flags=f"--init-from {first} --max-epoch 1 --criterion cross_entropy")
    second = (tmp_path / "second").rename(tmp_path / HOSTILE)
    command = f"docnmt report {first.parent} '{second}' -o {tmp_path}/report.html --beam 1 --max-len 20 --plots {tmp_path}/plots"
    run(command)

    text = (tmp_path / "report.html").read_text()
    page = html.fromstring(text)
    assert not page.xpath("//script | //*[@onerror] | //link") and not re.search(r'(src|href)="(?!data:)', text)
    assert HOSTILE in page.xpath("//details")[0].text_content()
    systems, forgetting, _ = ([[c.text_content() for c in row] for row in table] for table in page.xpath("//table"))
    expected = [
        f"{score_files([second / f'{name}-test.fr'], [folder / 'test.fr']).systems[0].bleu:.2f}"
        for name, folder in (("data", tmp_path / "domain"), (small_data.name, small_corpus))
    ]
    assert systems[2][:2] == [HOSTILE, expected[0]] and forgetting[2] == [HOSTILE, *expected]
    assert page.xpath("//img/@alt") == ["BLEU by epoch", "Target loss", "Previous sentence loss", "Next sentence loss"]
    assert all(path.read_bytes().startswith(b"%PDF") for path in (tmp_path / "plots").iterdir())

    assert "translating" not in run(command).err
    refused(f"docnmt report {tmp_path}/none -o {tmp_path}/other.html", "--save-dir")


def test_straight_quotes_reach_each_table(small_data, small_corpus, tmp_path):
    curly = [f"l\u2019{line}" for line in lines_of(small_corpus / "test.fr")]
    write_lines(tmp_path / "curly.fr", curly)
    write_lines(tmp_path / "curly.en", lines_of(small_corpus / "test.en"))
    write_lines(tmp_path / "run/curly.fr", [line.replace("\u2019", "'") for line in curly])
    tests = f"--testpref curly={tmp_path}/curly plain={small_corpus}/test"
    data = prepare(small_corpus, tmp_path / "data", f"--like {small_data} {tests}", splits=())
    command = f"docnmt report {tmp_path}/run --data {data} --no-decode -o {tmp_path}/report.html"
    for flag in ("", "--straight-quotes"):
        assert ("--straight-quotes" in run(f"{command} {flag}").err) != bool(flag)
        scores = html.parse(tmp_path / "report.html").xpath("//tr[td[1]='run']/td[2]/text()")
        assert [score == "100.00" for score in scores] == [bool(flag)] * 2


def test_a_command_that_scores_takes_the_flag_that_the_warning_names():
    commands = next(action for action in build_parser()._actions if action.dest == "command").choices
    helps = [command.format_help() for command in commands.values()]
    scoring = [text for text in helps if "--tokenize NAME" in text]
    assert len(scoring) >= 5 and all("--straight-quotes" in text for text in scoring)


def test_only_the_differences_are_marked():
    page = Page("title")
    page.document(
        "name", {}, {"a": ["Il est très rare.", "我们喜欢"], "b": ["Elle est très rare.", "你们喜欢"]}, is_open=True
    )
    assert html.fromstring(page.render()).xpath("//mark/text()") == ["Il", "Elle", "我", "你"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--max-epoch 2", "--keep-optimizer --max-epoch 4"])
def test_a_childs_epochs_follow_its_parents_however_it_counts_them(flags, small_data, tmp_path):
    def print_curves():
        _Report._plot = lambda _, curves, *labels: print([[x for x, _ in curve] for curve in curves.values()]) or b""

    first = train(small_data, tmp_path / "first", flags="--max-epoch 2")
    train(small_data, tmp_path / "second", flags=f"--init-from {first} {flags}")
    command = f"docnmt report {tmp_path}/first {tmp_path}/second -o {tmp_path}/report.html --beam 1 --max-len 3"
    assert "[[1, 2], [3, 4]]" in run(command, before=print_curves).out
