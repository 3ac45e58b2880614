"""Whole files keep their structure, whatever the translator returns."""

import re
import shutil
import subprocess

import lxml.html
import polib
import pysubs2
import pytest
from lxml import etree

from fairseq_docnmt import UserError
from fairseq_docnmt.formats import registry
from fairseq_docnmt.formats.registry import is_whole_file
from support.documents import (
    accented,
    backwards,
    hostile,
    html_of,
    structure,
    unaccented,
    webvtt_of,
    without_targets,
)
from support.harness import ROOT, SHARED, needs_shared
from support.markdown import without_page_values
from support.notes import without_notes
from support.scripted import through

SAMPLES = ROOT / "tests/inputs/documents"
NAMES = sorted(path.name for path in SAMPLES.iterdir())
CATALOGUES = (".po", ".xliff")
SHARED_DOCUMENTS = sorted(path for path in SHARED.glob("data/documents/*/*") if is_whole_file(path))


def text_of(path):
    return path.read_bytes().decode()


def saved(path, text):
    path.write_bytes(text.encode())
    return path


def structure_of(text, ending):
    return structure(without_page_values(text) if ending == ".md" else text, ending)


def real_files(folder):
    for path in SHARED_DOCUMENTS:
        text = text_of(path)
        yield saved(folder / path.name, without_targets(text, path.suffix)) if path.suffix in CATALOGUES else path
        if path.suffix in (".md", ".srt"):
            ending, convert = (".html", html_of) if path.suffix == ".md" else (".vtt", webvtt_of)
            yield saved(folder / f"{path.stem}{ending}", convert(text))


def test_a_translator_that_changes_nothing_changes_no_byte():
    paths = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *SHARED_DOCUMENTS]
    for path in [*paths, *(path for path in SAMPLES.iterdir() if path.suffix not in CATALOGUES)]:
        if not path.name.endswith(".fr.md"):
            wanted = (
                text_of(path).replace('<html lang="en">', '<html lang="fr">').replace("\nlang: en\n", "\nlang: fr\n")
            )
            assert through(path, str) == wanted, path


@pytest.mark.parametrize("name", ["guide.md", "page.html", "film.srt", "film.vtt"])
def test_changed_words_leave_every_tag_on_its_own_words(name):
    def rendered(text):
        text = html_of(without_page_values(text)) if name == "guide.md" else text
        text = re.sub(r'alt="?lamp"?', "", text.replace('lang="fr"', 'lang="en"').replace("&nbsp;", " "))
        return re.sub(r"\s+", "", text)

    translated = through(SAMPLES / name, accented)
    assert translated.count("ḛ") > 5
    assert rendered(unaccented(translated)) == rendered(text_of(SAMPLES / name))


@pytest.mark.parametrize("name", NAMES)
def test_no_output_changes_the_structure(name):
    path = SAMPLES / name
    before = structure_of(text_of(path), path.suffix)
    for function in (accented, backwards, lambda _: "", lambda _: "mot", *map(hostile, range(25))):
        after = through(path, function)
        assert structure_of(without_notes(after), path.suffix) == before, after


@needs_shared
def test_real_files_and_our_own_docs_keep_their_structure(tmp_path):
    for path in [*real_files(tmp_path), ROOT / "README.md", ROOT / "docs/data.md"]:
        if ".fr." not in path.name or path.suffix == ".xliff":
            after = through(path, hostile(1))
            assert after != text_of(path)
            assert structure_of(without_notes(after), path.suffix) == structure_of(text_of(path), path.suffix), path


@pytest.mark.parametrize("name", NAMES)
def test_windows_line_ends_and_a_byte_order_mark_stay(name, tmp_path):
    path = saved(tmp_path / name, "\ufeff" + text_of(SAMPLES / name).replace("\n", "\r\n"))
    assert through(path, accented) == "\ufeff" + through(SAMPLES / name, accented).replace("\n", "\r\n")


def test_markdown_keeps_what_is_not_prose():
    translated = through(SAMPLES / "guide.md", backwards)
    kept = [
        "title: guide The.\n", " {#top}\n", '](https://example.org/a_b "Manual.")', "`three_parts`", "<https://example.org/x>",
        "https://example.org/__main__.html", "{{ site.name }}", 'print("never *translated*")', "    indented code",
        "This stays as it is.", "@someone", "](https://example.org/how)", "<code>raw code</code>", ">Brand Name<", "🎉",
        "- [ ] ", "[ref]: https://example.org/ref", "<kbd>Ctrl</kbd>",
    ]  # fmt: skip
    assert [text for text in kept if translated.count(text) != 1] == []
    for text in ("[manual whole the](", "**start _really_ you**", "![lamp red a.](", "[ref][]", 'alt="author the."'):
        assert text in translated


def test_html_changes_its_text_attributes_and_language():
    page = lxml.html.fromstring(through(SAMPLES / "page.html", accented))
    assert page.xpath("//@lang") == ["fr", "de"]
    assert page.xpath("//@title") == ["Thḛ first hḛading", "Thḛ manual"]
    assert page.xpath("//title/text()") == ["Thḛ họmḛ & gardḛn pagḛ"]
    assert page.xpath("//li/text()")[:3] == ["First ", " itḛm", "Second item"]
    assert page.xpath("//span/text()") == ["Guten Morgen"]


def test_a_page_in_another_encoding_gets_references(tmp_path):
    path = saved(tmp_path / "old.html", '<meta charset="iso-8859-1"><p>The door</p>')
    assert lxml.html.fromstring(through(path, accented).encode("ascii")).xpath("//p/text()") == ["Thḛ dọọr"]


def test_a_sentence_over_several_cues_is_translated_whole_and_shared_out():
    seen = []

    def longer(text):
        seen.append(text)
        return " ".join(f"{word} {word}" for word in accented(text).split())

    cues = pysubs2.SSAFile.from_string(through(SAMPLES / "film.srt", longer))
    assert seen[:3] == [
        "When the baker came home he found that somebody had taken the green lamp.",
        "Who took it?",
        "Nobody knows.",
    ]
    assert "The voice of the narrator goes on for a long time." in seen
    assert "bakḛr" in cues[0].text and "sọmḛbọdy" in cues[1].text and "lamp" in cues[2].text
    assert max(len(line) for cue in cues for line in cue.plaintext.split("\n")) <= 42
    assert cues[3].plaintext.count("\n- ") == 1 and cues[7].text == "1984"


def test_a_catalogue_gains_fuzzy_translations_and_keeps_its_own():
    entries = polib.pofile(through(SAMPLES / "messages.po", accented))
    assert [(entry.msgstr, entry.fuzzy) for entry in entries[:2]] == [("Fermer", False), ("Fermer tous", True)]
    assert all(entry.fuzzy for entry in entries[2:-1]) and not entries[-1].msgstr
    assert [unaccented(entry.msgstr).replace(" :", ":") for entry in entries[2:4] + entries[5:7]] == [
        e.msgid for e in entries[2:4] + entries[5:7]
    ]
    assert entries[4].msgstr_plural == {0: "%d filḛ was rḛmọvḛd", 1: "%d filḛs wḛrḛ rḛmọvḛd"}


@pytest.mark.parametrize(
    ("rule", "forms"),
    [
        ("nplurals=1; plural=0", "P"),
        ("nplurals=3; plural=n==0?0:n==1?1:2", "PSP"),
        ("nplurals=INTEGER; plural=EXPRESSION", "SP"),
    ],
)
def test_plurals_follow_the_headers_rule(rule, forms, tmp_path):
    text = text_of(SAMPLES / "messages.po").replace("nplurals=2; plural=(n > 1)", rule).replace("UTF-8", "CHARSET")
    seen = []
    catalogue = polib.pofile(
        through(saved(tmp_path / "a.pot", text.replace(": fr", ": ")), lambda s: seen.append(s) or s)
    )
    assert "".join("P" if "files" in text else "S" for text in catalogue[4].msgstr_plural.values()) == forms
    assert ("1 file was removed" in seen) == ("S" in forms)
    assert (catalogue.metadata["Language"], catalogue.encoding.lower()) == ("fr", "utf-8")


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
def test_msgfmt_accepts_whatever_the_model_writes(tmp_path):
    for function in (accented, backwards, *map(hostile, range(25))):
        path = saved(tmp_path / "out.po", through(SAMPLES / "messages.po", function))
        check = subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "mo", path], capture_output=True)
        assert check.returncode == 0, (check.stderr, text_of(path))


def test_xliff_gains_targets_that_are_marked_for_review():
    old, new = (etree.fromstring(through(SAMPLES / f"version{n}.xliff", accented).encode()) for n in (1, 2))
    assert [target.get("state") for target in old.iter("{*}target")] == ["final", *["needs-review-translation"] * 5]
    assert [segment.get("state") for segment in new.iter("{*}segment")] == ["translated", "translated", "final", None]
    assert (old[0].get("target-language"), new.get("trgLang")) == ("fr", "fr")
    for target in (*old.iter("{*}target"), *new.iter("{*}target")):
        if target.text != "Fermer":
            written, source = (
                etree.tostring(e, method="text", encoding=str, with_tail=False) for e in (target, target.getprevious())
            )
            assert written != source and unaccented(written) == source


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.html", "<p>One\n<p>Two <!-- never closed", "line 2: a tag, comment"),
        ("a.html", "<p>One\n\n<script>var a;", "line 3: a tag, comment"),
        ("a.html", "<div>" * 300, "nested more than 256"),
        ("a.md", ">" * 300 + " deep", "nested more than 256"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nOne\n\nTwo\n", "line 5: a cue without times"),
        ("a.srt", "1\n00:00:01,000 --> soon\nOne\n", "line 2: the times"),
        ("a.vtt", "1\n00:00:01,000 --> 00:00:02,000\nOne\n", "line 1: a WebVTT file starts"),
        ("a.po", 'msgid "One"\nmsgstr ""\n\nmsgid "Two\nmsgstr ""\n', "line 4: neither"),
        ("a.po", 'msgid "One"\nmsgid "Two"\nmsgstr ""\n', "line 2: msgid is out of place"),
        ("a.po", 'msgid "One"\nmsgstr ""\n\nmsgid "Two"\n', "line 4: the last message"),
        ("a.po", 'msgid ""\nmsgstr "Language: de\\n"\n', "into de, but the model writes fr"),
        ("a.xlf", "<xliff>\n<file>\n</xliff>", "line 3: not well-formed"),
        ("a.xlf", '<!DOCTYPE x [\n<!ENTITY e SYSTEM "other.txt">]><xliff>&e;</xliff>', "line 2: the entity e"),
        ("a.xlf", "<xliff>" + "<group>" * 300, "nested more than 256"),
        ("a.md", "One\nTwo \0", "line 2: not UTF-8"),
        ("a.md", "word " * 3000, "more than 10,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_line(name, text, message, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "MAX_WHOLE_BYTES", 10_000)
    with pytest.raises(UserError, match=message):
        through(saved(tmp_path / name, text), str)
