"""No syntax is translated as prose, and no file is written under another format's name."""

import pytest

from fairseq_docnmt import Translator, UserError, translate_file
from fairseq_docnmt.formats.endings import refuse_ending_for_lines, refuse_unknown_syntax
from support.harness import ROOT, lines_of, refused, run

MODEL = ROOT / "tests/stored/version1/joint.pt"
TEXTS = {
    ".srt": "1\n00:00:01,000 --> 00:00:02,000\nThe lamp.\n",
    ".csv": "en,fr\nThe lamp.,La lampe.\n",
    ".jsonl": '{"en": "The lamp."}\n',
    ".xml": "<resources>\n<string>The lamp.</string>\n</resources>\n",
    ".yml": "title: The lamp.\n",
    ".pot": 'msgid "The lamp."\nmsgstr ""\n',
}


@pytest.fixture(scope="module")
def translator():
    return Translator.load(MODEL, beam=1, max_len=8, cpu=True)


def source_in(folder, name):
    path = folder / name
    path.write_text(TEXTS.get(path.suffix, "The lamp.\n"))
    return path


@pytest.mark.parametrize("ending", ["rst", "TEX", "xml", "properties", "ass", "ipynb", "adoc", "strings", "vue", "py"])
def test_syntax_that_cannot_be_written_back_is_refused_by_name_unless_plain(ending, translator, tmp_path):
    source, output = source_in(tmp_path, f"in.{ending}"), tmp_path / f"out.{ending}"
    with pytest.raises(UserError, match=rf"\(\.{ending.lower()}\).*--plain"):
        translate_file(translator, source, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]
    translate_file(translator, source, output, plain=True)
    assert len(lines_of(output)) == len(lines_of(source))


@pytest.mark.parametrize(
    ("source", "output", "keywords"),
    [
        ("in.md", "out.html", {}),
        ("in.md", "out.docx", {}),
        ("in.md", "out.txt", {}),
        ("in.md", "out.pdf.gz", {}),
        ("in.srt", "out.vtt", {}),
        ("in.yml", "out.json", {}),
        ("in.csv", "out.csv", {}),
        ("in.txt", "out.tmx", {}),
        ("in.txt", "out.json", {}),
        ("in.jsonl", "out.tsv", {}),
        ("in.txt", "out.xlsx", {"plain": True}),
        ("in.md", "out.md", {"as_json": True}),
    ],
)
def test_an_output_that_names_another_format_is_refused(source, output, keywords, translator, tmp_path):
    with pytest.raises(UserError, match="would not be"):
        translate_file(translator, source_in(tmp_path, source), tmp_path / output, **keywords)
    assert [path.name for path in tmp_path.iterdir()] == [source]


@pytest.mark.parametrize(
    ("source", "output"),
    [("in.md", "out.markdown"), ("in.md", "out.fr"), ("in.pot", "fr.po"), ("in.yml", "fr.yaml"), ("in.csv", "out.txt")],
)
def test_another_name_for_the_same_format_is_taken(source, output, translator, tmp_path):
    translate_file(translator, source_in(tmp_path, source), tmp_path / output)
    assert (tmp_path / output).read_text()


@pytest.mark.parametrize("language", ["pl", "cs"])
def test_a_texts_own_language_is_no_programming_language(language):
    refuse_unknown_syntax(f"test.{language}", language)
    refuse_ending_for_lines(f"out.{language}", language, plain=False)
    with pytest.raises(UserError, match="program code"):
        refuse_unknown_syntax(f"test.{language}", "en")


def test_the_command_translates_a_folder_and_fails_if_a_file_does(tmp_path):
    (tmp_path / "en").mkdir()
    source_in(tmp_path / "en", "a.md")
    command = f"docnmt translate {MODEL} --beam 1 --max-len 8 -i {tmp_path}/en"
    assert "1 translated" in run(f"{command} -o {tmp_path}/fr").err
    source_in(tmp_path / "en", "b.xlf"), source_in(tmp_path / "en", "c.md")
    refused(f"{command} -o {tmp_path}/fr", "b.xlf", "1 unchanged, 1 failed")
    assert (tmp_path / "fr/c.md").read_text() == (tmp_path / "fr/a.md").read_text()
    refused(command, "must name a folder")
    refused(f"{command} -o {tmp_path}/fr --json", "--json")


def test_a_word_document_is_neither_read_as_lines_nor_shown_in_a_terminal(translator, tmp_path, monkeypatch):
    source = source_in(tmp_path, "in.docx")
    with pytest.raises(UserError, match="Drop --plain"):
        translate_file(translator, source, tmp_path / "out.txt", plain=True)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    with pytest.raises(UserError, match="with -o"):
        translate_file(translator, source)


def test_prose_that_a_format_keeps_is_a_finding_in_json_too(translator, tmp_path):
    source = tmp_path / "page.html"
    source.write_text('<p>The lamp.</p>\n{{ _("Buy the green lamp") }}\n')
    translate_file(translator, source, tmp_path / "out.jsonl", as_json=True)
    assert any('"line": 2' in line and "untranslated" in line for line in lines_of(tmp_path / "out.jsonl"))
