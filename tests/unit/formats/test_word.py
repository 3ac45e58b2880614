"""Word documents: what the model is given, where its words go, and what stays."""

import io
import random
import re
import shutil
import struct
import subprocess
import tracemalloc
import zipfile
from collections import Counter
from dataclasses import replace

import pytest
from lxml import etree

from fairseq_docnmt import UserError
from fairseq_docnmt.formats.binary import refuse_binary
from fairseq_docnmt.formats.word.archive import MAX_UNPACKED_BYTES
from fairseq_docnmt.formats.word.document import WordDocument
from support.documents import accented, backwards, hostile, unaccented
from support.word import (
    BOLD,
    ITALIC,
    RAISED,
    TAB,
    W,
    bookmark,
    docx,
    field,
    field_character,
    field_start,
    lines_of,
    link,
    packed,
    paragraph,
    report,
    run,
    style,
    styled,
    text_box,
    text_of,
    translated,
    tree,
    unpacked,
)

STORIES = ("document", "header", "footer", "footnotes")


def asked(content):
    """The sentences that the model is given."""
    sentences = []
    translated(content, lambda text: sentences.append(text) or accented(text))
    return sentences


def structure(content, part):
    """Each element but runs and their text, with its attributes and the block that holds it."""
    root, found = tree(content, part), Counter()
    blocks = {block: number for number, block in enumerate(root.iter(f"{W}p", f"{W}tc", f"{W}sdt"))}
    etree.strip_elements(root, *(W + name for name in ("rPr", "t", "proofErr", "dataBinding", "noBreakHyphen")))
    for each in root.iter():
        if each.tag != f"{W}r":
            holder = next((blocks[parent] for parent in each.iterancestors() if parent in blocks), None)
            attributes = tuple(item for item in each.attrib.items() if item[0] != "descr")
            found[holder, each.tag, attributes, each.text] += 1
    return found


def test_a_translator_that_changes_nothing_changes_no_byte():
    content = docx(paragraph("One ", run("more", BOLD), ".") + paragraph("12"))
    assert translated(content, str)[0] == content


def test_all_prose_is_reached_and_all_else_in_the_archive_is_untouched():
    source, (written, findings) = report(), translated(report(), accented)
    for part in STORIES:
        for before, after in zip(lines_of(source, part), lines_of(written, part), strict=True):
            assert unaccented(after).replace(" :", ":") == before
            assert not re.search("[eo]", after.replace("open the door", ""))
    assert [each.get("descr") for each in tree(written).iter("{*}docPr", "{*}cNvPr")][:2] == [
        *(accented("A red square"), "C:\\My photos\\red one.png")
    ]
    before, after = unpacked(source), unpacked(written)
    assert [name for name in before if before[name] != after[name]] == [f"word/{part}.xml" for part in STORIES]
    entries = [
        [(e.filename, e.date_time, e.compress_type) for e in zipfile.ZipFile(io.BytesIO(c)).infolist()]
        for c in (source, written)
    ]
    assert entries[0] == entries[1] and translated(source, accented)[0] == written
    assert findings == [
        f"{what} is left as it was" for what in ("text that a tracked change deletes", "the text of comments")
    ]


@pytest.mark.parametrize("script", [backwards, *map(hostile, range(12))], ids=range(13))
def test_no_output_changes_the_structure(script):
    written, _ = translated(report(), script)
    for part in STORIES:
        assert structure(written, part) == structure(report(), part)
        characters = [
            [each.get(f"{W}fldCharType") for each in tree(c, part).iter(f"{W}fldChar")] for c in (report(), written)
        ]
        assert characters[0] == characters[1]


def test_a_sentence_is_whole_however_it_is_cut_into_runs():
    rng, sentence = random.Random(0), "Please read the well-known book, before you leave."
    between = ["", "", '<w:proofErr w:type="spellEnd"/>', "<w:r><w:lastRenderedPageBreak/></w:r>", "<w:r><w:t/></w:r>"]
    unseen = ["", "<w:noProof/>", '<w:lang w:val="en-GB"/>', '<w:rFonts w:hint="eastAsia"/>', '<w:spacing w:val="-2"/>']
    for _ in range(40):
        cuts = [0, *sorted(rng.sample(range(1, len(sentence)), 9)), len(sentence)]
        runs = [
            run(sentence[a:b], rng.choice(unseen)) + rng.choice(between) for a, b in zip(cuts, cuts[1:], strict=False)
        ]
        runs.insert(rng.randrange(len(runs)), bookmark(0, "_GoBack", ""))
        written, _ = translated(docx(paragraph(*runs)), {sentence: "Lisez le livre connu avant de partir."}.get)
        assert [text_of(each) for each in tree(written).iter(f"{W}r")] == ["Lisez le livre connu avant de partir."]


def test_bold_italics_links_and_comments_move_with_their_words():
    commented = '<w:commentRangeStart w:id="1"/>' + run("Oslo") + '<w:commentRangeEnd w:id="1"/>'
    content = [
        run("An", BOLD),
        run("na ", BOLD),
        run("Smith", BOLD + ITALIC),
        " met ",
        link("Boris"),
        " in ",
        commented,
        ".",
    ]
    written, _ = translated(docx(paragraph(*content)), lambda _: "À Oslo, Boris a vu Anna Smith.")
    assert lines_of(written) == ["À Oslo, Boris a vu Anna Smith."]
    assert ("".join(styled(written, "b")), styled(written, "i"), styled(written, "u")) == (
        "Anna Smith",
        ["Smith"],
        ["Boris"],
    )
    assert text_of(tree(written).find(f".//{W}hyperlink")) == "Boris"
    assert text_of(tree(written).find(f".//{W}commentRangeStart").getnext()) == "Oslo"


@pytest.mark.parametrize(
    ("content", "sentences"),
    [
        (
            [run("W", '<w:sz w:val="60"/>'), "arn ", "u", run("n", BOLD), "t", run("o", BOLD), "ld men."],
            ["Warn untold men."],
        ),
        (["Yes", run(",", ITALIC), " it", run(" ", BOLD), "is", run(".", BOLD)], ["Yes, it is."]),
        (
            ["Yes", f"<w:ins>{run(', ')}</w:ins>", "it ", f"<w:ins>{run('i')}</w:ins><w:ins>{run('s')}</w:ins>"],
            ["Yes, it is"],
        ),
        (
            ["A well", "<w:r><w:noBreakHyphen/></w:r>", "known ta", "<w:r><w:softHyphen/></w:r>", "ble"],
            ["A well-known table"],
        ),
        (["(iv) First name", TAB, "Last name"], ["First name", "Last name"]),
        (
            ["Dear ", field("MERGEFIELD Name", "«Name»"), ", see ", field("REF a", "Table 2"), "."],
            ["Dear X1, see Table 2."],
        ),
        (["Type ", run("open it", '<w:rFonts w:ascii="Courier New"/>'), " now."], ["Type X1 now."]),
        ([run("A typed letter.", '<w:rFonts w:ascii="Courier New"/>')], ["A typed letter."]),
        ([run("o", '<w:rFonts w:ascii="Wingdings"/>'), " Tick here"], ["Tick here"]),
        (["More", run("/", ITALIC), "less over 5", run("%", BOLD)], ["More/less over 5%"]),
        (["Sign at ________ today."], ["Sign at X1 today."]),
    ],
    ids=range(11),
)
def test_the_model_is_given_plain_sentences(content, sentences):
    assert asked(docx(paragraph(*content))) == sentences


def test_a_raised_ending_stays_raised_and_an_initial_does_not_spread():
    content = docx(paragraph(run("O", '<w:sz w:val="60"/>'), "nly 1", run("st", RAISED), " place"))
    written, _ = translated(content, lambda _: "Seule la 1re place")
    assert styled(written, "vertAlign") == ["re"] and not styled(written, "sz")


def test_code_is_known_by_its_style():
    content = docx(
        paragraph("let one be two", style="a") + paragraph("Text", style="b"),
        styles=style("a", "Source Code") + style("b", "Postcode"),
    )
    assert asked(content) == ["Text"]


@pytest.mark.parametrize(
    "body",
    [
        paragraph(field_start("BIBLIOGRAPHY"), "Some old book")
        + paragraph("Some old book", field_character("end"), "Go on"),
        paragraph("Go ", field("DOCPROPERTY Motto", "Some old book"), " on"),
        paragraph("Go ", run("Some old book", "<w:vanish/>"), "on"),
        paragraph("Go ", f"<w:unknown>{run('Some old book')}</w:unknown>", "on"),
        paragraph("Go on")
        + paragraph(run("Le chat dort sur la chaise", '<w:lang w:val="fr-FR"/>'))
        + paragraph("Go on with the rest"),
    ],
    ids=range(5),
)
def test_prose_that_is_kept_is_reported_once(body):
    written, findings = translated(docx(body), accented)
    assert len(findings) == 1 and "left as it was" in findings[0]
    assert re.search("Some old book|Le chat dort", text_of(tree(written))) and "Gọ" in text_of(tree(written))


def test_an_entry_of_the_contents_is_worded_as_its_heading():
    document = WordDocument(report(), "a.docx", ("en", "fr"))
    wordings = [p.text.replace("Getting started", f"Wording {n}") for n, p in enumerate(document.passages)]
    written, _ = document.render(
        [replace(p, translation=text) for p, text in zip(document.passages, wordings, strict=True)]
    )
    assert lines_of(written)[:2] == ["1Wording 11", "Wording 1"]


def test_both_copies_of_a_text_box_are_one_passage():
    content = docx(paragraph("Beside it", text_box(run("Some ") + run("words", BOLD))))
    assert asked(content) == ["Beside it", "Some words"]
    assert styled(translated(content, accented)[0], "b") == ["wọrds", "wọrds"]


@pytest.mark.parametrize("is_inline", [False, True])
@pytest.mark.parametrize(
    ("setting", "text", "is_translated"),
    [
        ('w:xpath="/a:title"/>', "Some words", True),
        ('w:xpath="/a:total"/>', "12", False),
        ('w:xpath="/a:creator"/>', "Joe Doe", False),
        ("/><w:date/>", "October", False),
    ],
)
def test_a_control_is_unbound_only_if_it_is_translated(setting, text, is_translated, is_inline):
    control = f"<w:sdt><w:sdtPr><w:dataBinding {setting}</w:sdtPr><w:sdtContent>{{}}</w:sdtContent></w:sdt>"
    body = paragraph("See ", control.format(run(text))) if is_inline else control.format(paragraph(text))
    root = tree(translated(docx(body), accented)[0])
    assert text_of(root.find(f".//{W}sdt")) == (accented(text) if is_translated else text)
    assert (root.find(f".//{W}dataBinding") is None) == is_translated


@pytest.mark.parametrize(
    ("language", "names", "marked"),
    [
        ("fr", "b sz lang", {"val": "fr-FR"}),
        ("pt-PT", "b sz lang", {"val": "pt-PT"}),
        ("zho_Hant", "b sz lang", {"eastAsia": "zh-TW"}),
        ("he", "b bCs sz szCs rtl lang", {"bidi": "he-IL"}),
    ],
)
def test_translated_runs_get_the_language_and_its_direction(language, names, marked):
    layout = '<w:pPr><w:pStyle w:val="a"/><w:jc w:val="both"/></w:pPr>'
    content = docx(paragraph(layout, run("Some words", BOLD + '<w:sz w:val="20"/><w:lang w:val="en-US"/>')))
    root = tree(translated(content, accented, ("en", language))[0])
    assert [etree.QName(each).localname for each in root.find(f".//{W}rPr")] == names.split()
    assert root.find(f".//{W}lang").attrib == {W + key: value for key, value in marked.items()}
    assert [etree.QName(each).localname for each in root.find(f".//{W}pPr")] == [
        "pStyle",
        *["bidi"] * (language == "he"),
        "jc",
    ]


def test_another_language_is_refused_only_if_the_words_agree_with_the_mark():
    def marked(text):
        return docx(paragraph(run(text, '<w:lang w:val="fr-CA"/>')))

    assert asked(marked("The cat sleeps on the chair"))
    with pytest.raises(UserError, match="in fr-CA, but the model reads en"):
        asked(marked("Le chat dort sur la chaise"))


@pytest.mark.parametrize(
    "save",
    [
        lambda xml: xml.replace("UTF-8", "UTF-16").encode("utf-16"),
        lambda xml: xml.encode("utf-8-sig"),
        lambda xml: re.sub(r"\bw:", "ns0:", xml).replace("xmlns:w=", "xmlns:ns0=").encode(),
        lambda xml: re.sub(r"(</?)w:", r"\1", xml).replace("xmlns:w=", f'xmlns="{W[1:-1]}" xmlns:w=').encode(),
        lambda xml: etree.tostring(etree.fromstring(xml.encode()), pretty_print=True).replace(b"\n", b"\r\n"),
        lambda xml: xml.replace('"', "'").replace("<w:r ", "<!-- a --><w:r ").encode(),
    ],
    ids=["utf-16", "bom", "prefix", "default-namespace", "indented", "apostrophes"],
)
def test_any_spelling_of_the_xml_gives_the_same_translation(save):
    parts = unpacked(report())
    parts["word/document.xml"] = save(parts["word/document.xml"].decode())
    assert lines_of(translated(packed(parts), accented)[0]) == lines_of(translated(report(), accented)[0])


def test_a_translation_that_lacks_a_tag_leaves_its_paragraph():
    content = docx(paragraph("See ", link("this page")))
    document = WordDocument(content, "a.docx", ("en", "fr"))
    written, (passage,) = document.render(
        [replace(each, translation=f"V{each.text[:-1]}") for each in document.passages]
    )
    assert written == content and [finding.code for finding in passage.findings] == ["tags-do-not-fit"]


def with_body(xml):
    return packed({**unpacked(report()), "word/document.xml": xml})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"Only some text.", "no ZIP archive"),
        (b"%PDF-1.4", "is a PDF file"),
        (b"\xd0\xcf\x11\xe0 some streams", "old DOC format"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        (report()[:-100], "is damaged"),
        (packed({"a.txt": "Text"}), "no Word document"),
        (with_body("<workbook/>"), "no Word document"),
        (with_body("<w:document>"), "word/document.xml, line 1: not well-formed"),
        (with_body('<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>'), "entity e is not expanded"),
        (docx(paragraph("<w:ins>" * 300 + "</w:ins>" * 300)), "nested more than"),
    ],
    ids=range(11),
)
def test_what_is_no_readable_document_is_refused_by_name(content, message):
    with pytest.raises(UserError, match=f"a.docx.*{message}"):
        WordDocument(content, "a.docx", ("en", "fr"))


def test_a_document_under_another_name_is_told_its_ending(tmp_path):
    (tmp_path / "letter.txt").write_bytes(report())
    with pytest.raises(UserError, match=r"ends in \.docx"):
        refuse_binary(tmp_path / "letter.txt")


@pytest.mark.parametrize(("understates", "message"), [(False, "unpacks to more than"), (True, "is damaged")])
def test_an_archive_that_unpacks_past_the_limit_is_refused_unread(understates, message):
    size = MAX_UNPACKED_BYTES + 1
    content = with_body(b" " * size)
    content = content.replace(struct.pack("<I", size), struct.pack("<I", 100)) if understates else content
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=message):
            WordDocument(content, "a.docx", ("en", "fr"))
        assert tracemalloc.get_traced_memory()[1] < size / 10
    finally:
        tracemalloc.stop()


def test_damage_anywhere_is_refused_or_harmless():
    rng, content = random.Random(0), report()
    xml = unpacked(content)["word/document.xml"]
    for number in range(400):
        if number % 2:
            place = rng.randrange(len(content))
            damaged = content[:place] + rng.randbytes(2) + content[place + 2 :]
        else:
            root = etree.fromstring(xml)
            for each in rng.sample(list(root.iter())[2:], 6):
                rng.choice(
                    [
                        each.clear,
                        each.attrib.clear,
                        lambda each=each: each.getparent() is None or each.getparent().remove(each),
                    ]
                )()
            damaged = with_body(etree.tostring(root))
        try:
            document = WordDocument(damaged, "a.docx", ("en", "fr"))
        except UserError:
            continue
        tree(document.render([replace(each, translation=accented(each.text)) for each in document.passages])[0])


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_reads_the_translation(tmp_path):
    (tmp_path / "a.docx").write_bytes(report())
    (tmp_path / "b.docx").write_bytes(translated(report(), accented)[0])
    command = [
        "soffice",
        f"-env:UserInstallation={tmp_path.as_uri()}/profile",
        "--headless",
        "--convert-to",
        "txt:Text (encoded):UTF8",
    ]
    subprocess.run([*command, "a.docx", "b.docx"], cwd=tmp_path, check=True, capture_output=True)
    before, after = ((tmp_path / name).read_text(encoding="utf-8") for name in ("a.txt", "b.txt"))
    assert after != before == unaccented(after).replace(" :", ":")
