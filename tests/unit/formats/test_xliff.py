"""XLIFF's rules for what is translated, and for the codes of a target."""

import re

import pytest
from lxml import etree

from fairseq_docnmt import UserError
from fairseq_docnmt.formats import xliff
from support.documents import accented, backwards, hostile, unaccented, without_targets
from support.edited_files import findings_of, sentences_of, translated
from support.harness import SHARED, needs_shared

NAME = "app.xlf"
FIXED = 'canCopy="no" canDelete="no" canReorder'


def version_2(*segments, unit="", language="en"):
    inside = "".join(
        each if each.startswith("<segment") else f"<segment><source>{each}</source></segment>" for each in segments
    )
    root = f'<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="{language}">'
    return f'{root}<file id="f"><unit id="u" {unit}>{inside}</unit></file></xliff>'


def version_1(inside, language="en"):
    file = f'<file source-language="{language}"><body><trans-unit id="u">{inside}</trans-unit></body></file>'
    return f'<xliff version="1.2">{file}</xliff>'


def targets_of(text):
    return re.findall("<target[^>]*>(.*?)</target>", text)


@pytest.mark.parametrize(
    ("unit", "sources", "sentences"),
    [
        ("", ['Open <sm id="m" translate="no"/>Door One<em startRef="m"/> now.'], ["Open X1 now."]),
        ("", ['Go <sm id="m" translate="no"/>Door.', "One.", 'More<em startRef="m"/> home.'], ["Go", "home."]),
        ("", ['Go <sm id="m" translate="no"/>Door <pc id="1">One<em startRef="m"/> home</pc>.'], ["Go", "home."]),
        ("", ['<mrk id="m" translate="no">Door <mrk id="n" translate="yes">go home</mrk> One</mrk>'], ["go home"]),
        ('translate="no"', ['Door <mrk id="m" translate="yes">go home</mrk> One', "More."], ["go home"]),
        ('translate="no"', ['Door <sm id="m" translate="yes"/>go home<em startRef="m"/> One'], ["go home"]),
    ],
)
def test_the_innermost_annotation_says_what_is_translated(unit, sources, sentences):
    text = version_2(*sources, unit=unit)
    assert sentences_of(NAME, text) == sentences
    targets = targets_of(translated(NAME, text, accented))
    assert list(map(unaccented, targets)) == sources
    assert re.findall("Door|One|More", "".join(targets)) == re.findall("Door|One|More", "".join(sources))


@pytest.mark.parametrize(
    "source",
    [
        f'The <ph id="1" {FIXED}="firstNo"/> server has <ph id="2" {FIXED}="no"/> files.',
        f'The <ph id="1" {FIXED}="firstNo"/> server <ph id="2" {FIXED}="no"/> has <ph id="3"/> files.',
        f'The <pc id="1" {FIXED}="firstNo">red</pc> server has <ph id="2" {FIXED}="no"/> files.',
    ],
)
def test_codes_that_cannot_be_reordered_stay_together_and_in_order(source):
    for script in (backwards, *map(hostile, range(20))):
        target = etree.fromstring(translated(NAME, version_2(source), script)).find(".//{*}target")
        assert "12" in "".join(code.get("id") for code in target.iterdescendants())


def test_only_codes_that_had_to_be_put_back_are_a_finding():
    fixed = version_2(f'From <ph id="1" {FIXED}="firstNo"/> to <ph id="2" {FIXED}="no"/> now')
    free = version_2('From <ph id="1"/> to <ph id="2"/> now')
    assert [code for code, _ in findings_of(NAME, fixed, backwards)] == ["span-order"]
    assert findings_of(NAME, fixed, accented) == findings_of(NAME, free, backwards) == []


def test_a_copied_target_without_a_state_is_still_to_be_translated(tmp_path):
    segment = "<segment{}><source>Go home.</source><target>Go home.</target></segment>"
    text = version_2(segment.format(""), segment.format(' state="final"'))
    assert targets_of(translated(NAME, text, accented)) == ["Gọ họmḛ.", "Go home."]
    (tmp_path / NAME).write_text(text)
    _, reference = xliff.FORMAT.parts(tmp_path / NAME)
    assert [each.text for each in xliff.FORMAT.read(tmp_path / NAME, reference)] == ["", "Go home."]


@pytest.mark.parametrize(
    "target",
    ["[1/] [2]Deux.[/] [3][/]", "[2]Deux.[/]", "[1]One.[/] [2]Deux.[/] [3] [/]"],
    ids=["empty", "absent", "copied"],
)
def test_the_missing_sentences_of_a_target_are_filled(target):
    def marked(text):
        return re.sub(r"\[(\d)(/?)\]", r'<mrk mtype="seg" mid="\1"\2>', text).replace("[/]", "</mrk>")

    sides = f'<seg-source>[1]One.[/] [2]Two.[/] [3]Three.[/]</seg-source><target state="new">{target}</target>'
    after = translated(NAME, version_1(marked(f"<source>One. Two. Three.</source>{sides}")), accented)
    assert targets_of(after) == [marked("[1]Onḛ.[/] [2]Deux.[/] [3]Thrḛḛ.[/]")]
    assert "needs-review-translation" in after and translated(NAME, after, backwards) == after


@pytest.mark.parametrize("target", ["", "<target/>", '<target xmlns:fs="urn:fs"></target>'])
def test_a_target_declares_the_namespaces_of_its_codes(target):
    source = '<source xmlns:fs="urn:fs">Open <pc id="1" fs:fs="b">the door</pc>.</source>'
    after = etree.fromstring(translated(NAME, version_2(f"<segment>{source}{target}</segment>"), accented))
    assert after.find(".//{*}target/{*}pc").get("{urn:fs}fs") == "b"


@pytest.mark.parametrize(
    "text",
    [
        version_2("Gut.", language="de"),
        version_1("<source>Gut.</source>", "de-CH"),
        version_1('<source xml:lang="de">Gut.</source>'),
    ],
)
def test_another_source_language_is_refused(text):
    with pytest.raises(UserError, match="in de.*, but the model reads en"):
        translated(NAME, text, str)


@pytest.mark.parametrize(
    ("declared", "mark", "codec"),
    [("ISO-8859-1", "", "latin-1"), ("UTF-16", "\ufeff", "utf-16-le"), ("GB18030", "", "gb18030")],
)
def test_the_output_is_in_the_encoding_that_it_declares(declared, mark, codec):
    text = f'{mark}<?xml version="1.0" encoding="{declared}"?>{version_2("The café door")}'
    after = translated(NAME, text, accented, codec).encode(codec)
    assert etree.fromstring(after).findtext(".//{*}target") == "Thḛ café dọọr"


@needs_shared
def test_the_standards_own_files_still_follow_its_schema():
    class LocalSchemas(etree.Resolver):
        def resolve(self, url, public_id, context):
            return self.resolve_filename(str(folder / url.rpartition("/")[2]), context)

    folder, parser = SHARED / "data/documents/public/oasis", etree.XMLParser()
    parser.resolvers.add(LocalSchemas())
    schema = etree.XMLSchema(etree.parse(folder / "xliff_core_2.0.xsd", parser))
    for path in folder.glob("*.xlf"):
        for script in (accented, *map(hostile, range(5))):
            after = translated(path.name, without_targets(path.read_text(), ".xliff"), script)
            assert "<target" in after
            schema.assertValid(etree.fromstring(after.encode()))


def test_a_false_declaration_is_named():
    with pytest.raises(UserError, match="declares utf-16, but"):
        translated(NAME, f'<?xml version="1.0" encoding="utf-16"?>{version_2("Go.")}', str)
