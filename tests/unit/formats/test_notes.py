"""A passage's findings stand in its entry of a catalogue, and nothing else changes."""

import io
import shutil
import subprocess
from dataclasses import replace

import polib
import pytest
from babel.messages.pofile import read_po
from hypothesis import example, given, strategies as st
from lxml import etree

from fairseq_docnmt import Finding
from fairseq_docnmt.formats.registry import BY_ENDING
from support.documents import HOSTILE, structure, without_targets
from support.harness import ROOT, SHARED, needs_shared
from support.notes import without_notes

SAMPLES = {path.name: path.read_text() for path in (ROOT / "tests/inputs/documents").iterdir()}
CATALOGUES = ("messages.po", "version1.xliff", "version2.xliff")
LOST = Finding("lost-number", "12 is lost")
NOTE = "docnmt: 12 is lost [lost-number]"
BREAKS = ["\n", "\r", "\u2028", "\x85", "\0", "\x0c", "</note>", 'msgid "a"', "#, fuzzy"]


def parsed(text):
    return BY_ENDING[".xlf" if text.startswith("<") else ".po"].parse(text.encode(), "name", ("en", "fr"))


def written(text, *findings):
    file = parsed(text)
    passages = [replace(passage, translation=passage.text, findings=findings) for passage in file.passages]
    return file.render(passages)[0].decode()


def unit_2(content):
    return f'<xliff version="2.0" srcLang="en" trgLang="fr"><file id="f"><unit id="1">{content}</unit></file></xliff>'


def children(element):
    return [etree.QName(child).localname for child in element]


@given(st.lists(st.sampled_from(HOSTILE + BREAKS), max_size=8).map("".join), st.sampled_from(CATALOGUES))
@example("a\\", "messages.po")
def test_no_message_breaks_out_of_its_note(message, name):
    text = written(SAMPLES[name], Finding("loop", message))
    assert "[loop]" in text and without_notes(text) == written(SAMPLES[name])
    if name == "messages.po":
        assert [entry.tcomment.count("[loop]") for entry in polib.pofile(text)] == [0, 0, 1, 1, 1, 1, 1, 0]
        _, *messages = read_po(io.StringIO(text), abort_invalid=True)
        assert [str(message.user_comments).count("[loop]") for message in messages] == [0, 0, 1, 1, 1, 1, 1]
    else:
        assert structure(text, ".xliff")


@pytest.mark.skipif(not shutil.which("msgcat"), reason="gettext is not installed")
def test_gettext_keeps_the_comments_and_the_flags_that_follow_them():
    text = written(SAMPLES["messages.po"], Finding("loop", 'ends\nmsgid "in" \\'))
    copied = subprocess.run(["msgcat", "-"], input=text, text=True, capture_output=True, check=True).stdout
    assert [(each.tcomment, each.fuzzy) for each in polib.pofile(copied)] == [
        (each.tcomment, each.fuzzy) for each in polib.pofile(text) if not each.obsolete
    ]


def test_a_comment_follows_the_translators_own_and_leads_the_others():
    text = written('# Mine.\r\n#. Theirs.\r\n#: a.c:1\r\nmsgid "Buy 12"\r\nmsgstr ""\r\n', LOST, LOST)
    assert f"\r\n\r\n# Mine.\r\n# {NOTE}\r\n#. Theirs.\r\n#: a.c:1\r\n#, fuzzy\r\nmsgid" in text


def test_notes_stand_where_the_schemas_allow_them():
    old, new = (etree.fromstring(written(SAMPLES[name], LOST).encode()) for name in CATALOGUES[1:])
    units = list(old.iter("{*}trans-unit"))
    assert [[note.text for note in unit.iter("{*}note")] for unit in units[:3]] == [[], ["A note", NOTE], [NOTE]]
    assert children(units[1]) == ["source", "target", "note", "note"]
    assert children(units[-1]) == ["source", "seg-source", "target", "note"]
    assert children(new[0][0]) == ["notes", "originalData", "segment", "ignorable", "segment"]
    assert [note.text[:18] for note in new.iter("{*}note")] == ["docnmt: segment 1:", "docnmt: segment 2:"]


@needs_shared
def test_the_published_schema_of_version_2_accepts_the_notes():
    class Beside(etree.Resolver):
        def resolve(self, url, _, context):
            return self.resolve_filename(str(folder / url.rpartition("/")[2]), context)

    folder, parser = SHARED / "data/documents/public/oasis", etree.XMLParser(no_network=True)
    parser.resolvers.add(Beside())
    schema = etree.XMLSchema(etree.parse(folder / "xliff_core_2.0.xsd", parser))
    for text in (SAMPLES["version2.xliff"], (folder / "everything-core.xlf").read_text("utf-8-sig")):
        for findings in ([LOST], [LOST], []):
            text = written(without_targets(text, ".xliff"), *findings)
            schema.assertValid(etree.fromstring(text.encode()))
            assert ("[lost-number]" in text) == bool(findings)


def test_notes_join_those_of_a_unit_and_take_its_namespace():
    segment = "<segment><source>Buy 12</source></segment>"
    text = written(unit_2(f'<my:notes xmlns:my="my"/><notes><note>Mine</note></notes>{segment}'), LOST)
    assert f'"my"/><notes><note>Mine</note><note category="docnmt">{NOTE}</note></notes><segment' in text
    prefixed = unit_2(segment).replace("<", "<x:").replace("<x:/", "</x:").replace(" version", ' xmlns:x="x" version')
    assert [note.text for note in etree.fromstring(written(prefixed, LOST)).iterfind(".//{x}notes/{x}note")] == [NOTE]


@pytest.mark.parametrize("name", CATALOGUES)
def test_a_second_run_replaces_the_notes_of_what_it_translates_again(name):
    ending, loop = name[name.index(".") :], Finding("loop", "it repeats")
    once = written(SAMPLES[name], LOST)
    assert written(once, loop) == once
    emptied = without_targets(once.replace('msgstr[0] "%d file was removed"', 'msgstr[0] ""'), ending)
    again = written(emptied, loop)
    assert "[loop]" in again
    if ending == ".po":  # One form of the plural stays, and so does its note.
        assert again.count(NOTE) == 1 and written(emptied, LOST).count(NOTE) == once.count(NOTE) + 2
    else:
        assert NOTE not in again and written(emptied) == without_notes(again)


def test_a_note_that_someone_added_to_or_whose_translation_stays_is_kept():
    assert f"# {NOTE} Checked.\n" in written(f'# {NOTE} Checked.\nmsgid "Buy 12"\nmsgstr ""\n')
    done, due = (f"<segment><source>Buy 12</source>{target}</segment>" for target in ("<target>Non</target>", ""))
    notes = f'<notes><note category="docnmt">{NOTE.replace(":", ": segment 2:")}</note></notes>'
    assert notes in written(unit_2(notes + done + due), LOST)


def test_finished_pairs_are_the_finished_ones_as_they_are_written():
    for name in CATALOGUES:
        text = SAMPLES[name].replace("Fermer", "L’an\u00a0!")
        assert parsed(text).finished_pairs == parsed(written(text)).finished_pairs
        assert [target for _, target in parsed(text).finished_pairs] == ["L’an\u00a0!"]
    assert parsed('msgid "a"\nmsgstr "\\"b\\""\n').finished_pairs == [("a", '"b"')]
    assert not BY_ENDING[".md"].parse(b"Text.", "name", ("en", "fr")).finished_pairs
