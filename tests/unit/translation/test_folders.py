"""Folders, translated by a script that marks every word."""

import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import polib
import pytest

from fairseq_docnmt import DecodingOptions, UserError, translate_file, translate_folder
from fairseq_docnmt.translation.folders import ledger, run
from fairseq_docnmt.translation.handling import Handling
from support.harness import ROOT
from support.scripted import ScriptedDecoder

SAMPLES = ROOT / "tests/inputs/documents"
PAGE = "# The lamp\n\nOpen the [settings](a.md) now.\n\nThe backup runs every night.\n\nThe copy is kept.\n"
HEADER = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n'


def marked(text, earlier=None):
    return re.sub(r"\b[a-z]{3,}\b", lambda word: f"{word[0]}é", text)


class Decoder(ScriptedDecoder):
    def batches(self, examples):
        return [list(range(len(examples)))] if examples else []

    def decode(self, examples):
        return self.decode_all(examples)


def scripted(script=marked, window=0, **options):
    decoder = Decoder(script, window)
    return SimpleNamespace(
        search=decoder,
        handling=Handling(decoder.source, decoder.target, guards=False),
        memory=decoder.memory(),
        options=DecodingOptions(**options),
        ensemble=SimpleNamespace(models=[], files=[], passed_over=set()),
    )


@pytest.fixture
def folders(tmp_path):
    def write(**files):
        for name, text in files.items():
            (tmp_path / "en" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "en" / name).write_text(text)

    def translate(translator=None, **keywords):
        translator = translator or scripted()
        result = translate_folder(translator, tmp_path / "en", tmp_path / "fr", **keywords)
        return result, [text for texts in translator.search.asked for text in texts]

    return SimpleNamespace(en=tmp_path / "en", fr=tmp_path / "fr", write=write, translate=translate)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".docnmt" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_each_file_is_what_it_would_be_alone(folders, tmp_path):
    shutil.copytree(SAMPLES, folders.en / "deep/er")
    result, _ = folders.translate()
    assert len(result.translated) >= 6 and not result.failed
    for name in result.translated:
        alone = tmp_path / Path(name).name
        translate_file(scripted(), folders.en / name, alone)
        assert (folders.fr / name).read_bytes() == alone.read_bytes(), name


def test_stored_passages_give_the_same_file_after_the_text_around_them_has_moved(folders, tmp_path):
    shutil.copytree(SAMPLES, folders.en)
    folders.translate()
    for path in folders.en.iterdir():
        if path.suffix in (".md", ".html", ".po", ".srt"):
            path.write_bytes(re.sub(rb"(\r?\n){2}|(?=<body)", rb"\g<0>\n\n", path.read_bytes(), count=1))
    result, asked = folders.translate()
    translate_folder(scripted(), folders.en, tmp_path / "anew")
    assert contents(folders.fr) == contents(tmp_path / "anew") and len(result.translated) >= 4 and not asked


def test_files_share_their_batches_but_not_their_context(folders):
    folders.write(**{f"{name}.md": f"The {name} lamp is red.\n" for name in ("one", "two", "six")})
    translator = scripted(window=1)
    folders.translate(translator)
    (batch,) = translator.search.calls
    assert [example.source_before for example in batch] == [[], [], []]


def test_what_is_not_translated_is_copied_and_prose_among_it_is_named(folders, caplog):
    kept = {
        "mkdocs.yml": "site_name: The lamp\nnav:\n  - Home page: index.md\n",
        "package.json": '{"name": "lamp", "description": "The green lamp"}',
        "requirements.txt": "requests and more\n",
        "guide.rst": "The lamp is green.\n",
        "js/app.js": "alert('the lamp')\n",
        ".github/issue.md": "Describe the fault.\n",
    }
    folders.write(**kept, **{"notes.txt": "  The lamp is green.\n\nBuy one.\n", ".git/config": "secret\n"})
    (folders.en / "js/app.js").chmod(0o755)
    folders.translate()
    expected = {**kept, "notes.txt": "  The lampé is greené.\n\nBuy oneé.\n"}
    assert contents(folders.fr) == {name: text.encode() for name, text in expected.items()}
    assert os.access(folders.fr / "js/app.js", os.X_OK)
    assert re.findall(r"copied untranslated.*: (.*)", caplog.text) == ["guide.rst", "mkdocs.yml, package.json"]


def test_a_later_run_translates_only_what_changed_and_keeps_the_reviewers_edits(folders):
    folders.write(**{"a.md": PAGE, "b.md": PAGE, "logo.svg": "<svg/>"})
    folders.translate()
    result, asked = folders.translate()
    assert (asked, result.unchanged) == ([], ["a.md", "b.md", "logo.svg"])
    edit(folders.fr / "a.md", "Open theé", "Ouvrez les")
    for number, (old, new) in enumerate([("every night", "each week"), ("each week", "all year")]):
        edit(folders.en / "a.md", old, new)
        edit(folders.en / "a.md", ".md)", f"{number}.md)")
        before = (folders.fr / "a.md").read_text()
        result, asked = folders.translate()
        assert (asked, result.translated) == ([f"The backup runs {new}."], ["a.md"])
        expected = before.replace(marked(old), marked(new)).replace(".md)", f"{number}.md)")
        assert (folders.fr / "a.md").read_text() == expected and "Ouvrez les" in expected


def test_a_changed_passage_has_its_context(folders):
    folders.write(**{"a.md": PAGE})
    folders.translate(scripted(window=1))
    edit(folders.en / "a.md", "kept", "lost")
    translator = scripted(lambda text, earlier: f"{text} ({len(earlier)})", window=1)
    folders.translate(translator)
    assert (folders.fr / "a.md").read_text().endswith("everyé nighté.\n\nThe copy is lost. (1)\n")


def test_an_edit_whose_source_has_changed_is_quoted_and_set_aside(folders, caplog):
    folders.write(**{"a.md": PAGE})
    folders.translate()
    edit(folders.fr / "a.md", "The copyé is kepté.", "On garde la copie.")
    reviewed = (folders.fr / "a.md").read_text()
    edit(folders.en / "a.md", "kept", "lost")
    folders.translate()
    assert (folders.fr / "a.md").read_text().endswith("The copyé is losté.\n")
    (copy,) = (folders.fr / ".docnmt/reviewed").iterdir()
    assert copy.read_text() == reviewed and "On garde la copie." in caplog.text and str(copy) in caplog.text


def test_a_catalogue_that_another_tool_has_saved_keeps_its_approvals(folders):
    def catalogue(*messages):
        return HEADER + "".join(f'\n#: a.c:{line}\nmsgid "{text}"\nmsgstr ""\n' for line, text in enumerate(messages))

    long = "Open the file and " * 8 + "stop"
    folders.write(**{"a.po": catalogue(long, "Delete the file", "Close the file")})
    folders.translate()
    reviewed = polib.pofile(folders.fr / "a.po")
    for entry in reviewed:
        entry.msgstr, entry.flags = entry.msgstr.replace("fileé", "fichier"), []
    reviewed.save()
    folders.write(**{"a.po": catalogue("Save the file", "Close the file", long, "Delete the file now")})
    folders.translate()
    found = [(entry.fuzzy, "fichier" in entry.msgstr) for entry in polib.pofile(folders.fr / "a.po")]
    assert found == [(True, False), (False, True), (False, True), (True, False)]


def test_edits_that_would_break_the_file_leave_it_alone(folders):
    folders.write(**{"en.json": '{\n "a": "Open the file",\n "b": "Close the file"\n}\n'})
    folders.translate()
    edit(folders.fr / "en.json", "Open", 'Ouvrez "')
    edit(folders.en / "en.json", "Close", "Shut")
    before = contents(folders.fr)
    result, _ = folders.translate()
    assert "would not parse" in result.failed["en.json"] and contents(folders.fr) == before


def test_a_file_that_it_did_not_write_is_never_overwritten(folders, tmp_path):
    folders.write(**{"a.md": PAGE, "b.png": "new", "c.md": PAGE, "d/e.md": PAGE, "f.md": PAGE, "g.md": PAGE})
    (tmp_path / "elsewhere").mkdir()
    folders.fr.mkdir()
    for name in ("fr/a.md", "fr/b.png", "outside.md"):
        (tmp_path / name).write_text("mine")
    (folders.fr / "c.md").symlink_to(tmp_path / "outside.md")
    (folders.fr / "d").symlink_to(tmp_path / "elsewhere")
    (folders.fr / "f.md").symlink_to(tmp_path / "missing.md")
    for _ in range(2):
        result, _ = folders.translate()
        assert list(result.failed) == ["a.md", "b.png", "c.md", "d/e.md", "f.md"]
    assert {(tmp_path / name).read_text() for name in ("fr/a.md", "fr/b.png", "outside.md")} == {"mine"}
    assert not any((tmp_path / "elsewhere").iterdir()) and not (tmp_path / "missing.md").exists()
    assert "lampé" in (folders.fr / "g.md").read_text()


def test_a_file_that_appears_while_the_model_works_is_not_overwritten(folders):
    folders.write(**{"a.md": PAGE})
    result, _ = folders.translate(scripted(lambda text: (folders.fr / "a.md").write_text("mine") and text))
    assert list(result.failed) == ["a.md"] and (folders.fr / "a.md").read_text() == "mine"


def test_a_copy_follows_its_source_unless_it_was_replaced(folders):
    folders.write(**{"a.png": "one", "b.png": "one"})
    folders.translate()
    (folders.fr / "b.png").write_text("en français")
    folders.write(**{"a.png": "two", "b.png": "two"})
    folders.translate()
    assert contents(folders.fr) == {"a.png": b"two", "b.png": "en français".encode()}


def test_a_bad_file_stops_no_other(folders, caplog):
    def script(text):
        if "poison" in text:
            raise UserError("It cannot be done.")
        return marked(text)

    folders.write(**{"a.xlf": "<xliff", "b.md": PAGE, "c.md": "Take the poison.\n", "z.md": PAGE})
    (folders.en / "d.md").write_bytes(b"caf\xe9\n")
    (folders.en / "e.md").symlink_to("nowhere")
    (folders.en / "loop").symlink_to(folders.en)
    os.mkfifo(folders.en / "pipe.md")
    result, _ = folders.translate(scripted(script))
    assert sorted(result.failed) == ["a.xlf", "c.md", "d.md", "e.md", "pipe.md"]
    assert list(contents(folders.fr)) in (["b.md", "z.md"], ["z.md", "b.md"])
    assert all(name in caplog.text for name in result.failed)


@pytest.mark.parametrize("fatal_call", range(1, 9))
def test_a_run_that_is_killed_at_any_rename_is_completed_by_the_next(fatal_call, folders, monkeypatch):
    folders.write(**{"a.md": PAGE})
    folders.translate()
    edit(folders.fr / "a.md", "Open theé", "Ouvrez les")
    expected = (folders.fr / "a.md").read_text() + "\nBuy oneé.\n"
    folders.write(**{"a.md": PAGE + "\nBuy one.\n", "b.md": "Buy two.\n"})
    calls, rename = [], os.replace

    def dying(*paths):
        calls.append(paths)
        if len(calls) == (fatal_call + 1) // 2 and fatal_call % 2:
            raise KeyboardInterrupt
        rename(*paths)
        if len(calls) == (fatal_call + 1) // 2 + 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", dying)
        folders.translate()
    assert not folders.translate()[0].failed
    assert contents(folders.fr) == {"a.md": expected.encode(), "b.md": "Buy twoé.\n".encode()}


def test_files_are_written_as_their_groups_end(folders, monkeypatch):
    monkeypatch.setattr(run, "_GROUP_PASSAGES", 4)
    folders.write(**{"a.md": PAGE, "b.md": "Stop here.\n"})

    def script(text):
        if "Stop" in text:
            raise KeyboardInterrupt
        return text

    with pytest.raises(KeyboardInterrupt):
        folders.translate(scripted(script))
    assert folders.translate()[1] == ["Stop here."]


def test_translations_inside_the_input_are_not_translated_again(folders):
    folders.write(**{"a.md": PAGE})
    for output in ("fr", "de", "fr"):
        translate_folder(scripted(), folders.en, folders.en / output)
    assert sorted(contents(folders.en)) == ["a.md", "de/a.md", "fr/a.md"]


def test_the_input_is_never_written_to(folders):
    folders.write(**{"a.md": PAGE, "en/b.md": PAGE})
    before = contents(folders.en)
    with pytest.raises(UserError, match="also the input"):
        translate_folder(scripted(), folders.en, folders.en / ".")
    assert list(translate_folder(scripted(), folders.en, folders.en.parent).failed) == ["en/b.md"]
    assert contents(folders.en) == before


def test_other_options_and_removed_sources_are_named_and_a_removed_output_is_made_anew(folders, caplog):
    folders.write(**{"a.md": PAGE, "b.md": PAGE, "c.md": PAGE})
    folders.translate()
    (folders.fr / "b.md").unlink()
    (folders.en / "c.md").unlink()
    folders.translate(scripted(str.upper, beam=2))
    assert ["lampé" in (folders.fr / name).read_text() for name in ("a.md", "b.md", "c.md")] == [True, False, True]
    assert "a.md: kept from another model" in caplog.text and "c.md: no longer in" in caplog.text


def test_a_damaged_record_costs_no_edit(folders):
    folders.write(**{"a.md": PAGE})
    folders.translate()
    before = contents(folders.fr)
    (record,) = (folders.fr / ledger.LEDGER_FOLDER).glob("*.entry")
    record.write_bytes(record.read_bytes()[:40])
    edit(folders.en / "a.md", "kept", "lost")
    assert "damaged" in folders.translate()[0].failed["a.md"] and contents(folders.fr) == before


def test_the_review_page_names_each_passages_file(folders, tmp_path):
    folders.write(**{"a<b>.md": "Buy one.\n", "c/d.html": "<p>Buy two.</p>"})
    folders.translate(review=tmp_path / "review.html")
    page = (tmp_path / "review.html").read_text()
    assert re.findall(r"<small>(.*?)</small><div[^>]*>(.*?)<", page) == [
        ("a&lt;b&gt;.md", "Buy one."),
        ("c/d.html", "Buy two."),
    ]
    with pytest.raises(UserError, match="where the translation goes"):
        folders.translate(review=folders.fr / "c/d.html")
