"""A reviewer's edits and the source's changes both reach a merged Word document, or the merge is declined."""

import random
import re
import shutil
import subprocess

import pytest
from lxml import etree

from fairseq_docnmt.formats.word.merging.merge import merge
from support.word import (
    BOLD,
    PIXEL,
    WITH_HEADER,
    W,
    bookmark,
    docx,
    footnotes,
    lines_of,
    link,
    note_reference,
    packed,
    paragraph,
    picture,
    report,
    run,
    style,
    styled,
    table,
    text_box,
    text_of,
    translated,
    tree,
    unpacked,
)

LINES = ["The baker buys bread.", "A lamp stands here.", "Nobody knows why.", "We leave at noon.", "It rains a lot."]


def of_lines(lines):
    return docx("".join(map(paragraph, lines)))


def edited(content, old, new):
    parts = unpacked(content)
    assert any(old.encode() in part for part in parts.values()), old
    return packed({name: part.replace(old.encode(), new.encode()) for name, part in parts.items()})


def saved_again(content):
    """As Word saves: runs are cut elsewhere, and relationships, styles, notes and lists get other ids."""
    parts = unpacked(content)
    for name, part in parts.items():
        if name.startswith("word/") and not name.endswith(".png"):
            text = re.sub(r'(r:id|r:embed|Id)="(link|image|header|footer)"', r'\1="rId\2"', part.decode())
            text = re.sub(r'(<w:footnote(?:Reference)? w:id|<w:numId w:val|w:numId)="(\d)"', r'\1="4\2"', text)
            text = text.replace('"Heading1"', '"Titre1"').replace('w:rsidR="00A1"', 'w:rsidR="00B2"')
            cut = r'\1</w:t></w:r><w:proofErr w:type="gramEnd"/><w:r><w:t xml:space="preserve">'
            parts[name] = re.sub(r'(<w:r w:rsidR="00B2"><w:t [^>]*>\w)', cut, text).encode()
    return packed(parts)


def target_of(content, element):
    identifier = next(value for key, value in element.attrib.items() if "relationships}" in key)
    listing = etree.fromstring(unpacked(content)["word/_rels/document.xml.rels"])
    return next(each.get("Target") for each in listing if each.get("Id") == identifier)


def test_changes_to_different_paragraphs_are_both_kept():
    rng = random.Random(0)
    for _ in range(150):
        lines = [" ".join(f"{rng.random():.5f}"[2:] for _ in range(5)) for _ in range(12)]
        reviewed, new, both = ([[line] for line in lines] for _ in range(3))
        for place in rng.sample(range(0, 12, 2), 4):
            changes = [[], [f"{lines[place]} more"], [lines[place], f"Added after {place}"], [f"All new {place}"]]
            rng.choice([reviewed, new])[place] = both[place] = rng.choice(changes)
        merged = merge(of_lines(lines), saved_again(of_lines(sum(reviewed, []))), of_lines(sum(new, [])))
        assert lines_of(merged) == sum(both, [])


def test_no_word_of_the_reviewer_is_ever_lost():
    rng = random.Random(1)

    def changed(lines, word):
        lines = list(lines)
        for number in range(rng.randrange(1, 4)):
            place, other = rng.randrange(len(lines)), lines.pop(rng.randrange(len(lines)))
            lines[place:place] = rng.choice([[other], [], [f"{other} {word}{number}"], [other, f"{word}{number}"]])
        return lines

    outcomes = set()
    for _ in range(300):
        base = rng.choices(LINES, k=7)
        reviewed, new = changed(base, "reviewer"), changed(base, "source")
        merged = merge(of_lines(base), saved_again(of_lines(reviewed)), of_lines(new))
        outcomes.add(merged is None)
        assert merged is None or set(reviewed + new) - set(base) <= set(lines_of(merged))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "theirs",
    [
        paragraph("A light stands here."),
        paragraph("A ", run("lamp", BOLD), " stands here."),
        paragraph(LINES[1], '<w:r><w:commentReference w:id="1"/></w:r>'),
        paragraph(LINES[1], "<w:del><w:r><w:delText>x</w:delText></w:r></w:del>"),
        paragraph(LINES[1], picture("")),
    ],
    ids=["words", "bold", "comment", "tracked", "picture"],
)
@pytest.mark.parametrize("ours", [["A lamp stands there."], []], ids=["changed", "dropped"])
def test_a_paragraph_that_both_changed_is_not_merged(theirs, ours):
    reviewed = docx(paragraph(LINES[0]) + theirs + paragraph(LINES[2]))
    assert merge(of_lines(LINES[:3]), reviewed, of_lines([LINES[0], *ours, LINES[2]])) is None
    merged = merge(of_lines(LINES[:3]), reviewed, of_lines(["Other words.", *LINES[1:3]]))
    assert etree.tostring(tree(merged)[0][1]) == etree.tostring(tree(reviewed)[0][1])


PLACES = [
    "GETTING STARTED",
    "VERY SHORT",
    "PRODUCT",
    "PRICE",
    "THIS BOX",
    "YEARLY",
    "IS FREE",
    "INTERNAL",
    "RED SQUARE",
]


def check_every_two_places(save):
    base, _ = translated(report(), str.upper)
    for mine in PLACES[:: 1 if save is saved_again else 5]:
        reviewed = save(edited(base, mine, f"{mine} reviewed"))
        for other in PLACES:
            merged = merge(base, reviewed, edited(base, other, f"{other} changed"))
            assert (merged is None) == (other == mine), (mine, other)
            if merged:
                xml = re.sub(rb"<(?!wp:docPr)[^>]*>", b"", b"".join(unpacked(merged).values())).decode("latin-1")
                assert f"{mine} reviewed" in xml and f"{other} changed" in xml
                assert not re.search(f"{other}(?! changed)", xml)
                assert text_of(tree(merged, "footnotes")).count("IS FREE") == 1


def test_changes_anywhere_in_a_document_are_merged():
    check_every_two_places(saved_again)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_changes_are_merged_after_libreoffice_has_saved_the_file(tmp_path):
    def save(content):
        (tmp_path / "a.docx").write_bytes(content)
        command = [
            "soffice",
            f"-env:UserInstallation={tmp_path.as_uri()}/profile",
            "--headless",
            "--convert-to",
            "docx",
        ]
        subprocess.run([*command, "--outdir", tmp_path / "saved", tmp_path / "a.docx"], check=True, capture_output=True)
        return (tmp_path / "saved/a.docx").read_bytes()

    check_every_two_places(save)


def test_a_new_paragraph_brings_its_link_picture_style_and_note():
    heading, first = style("Heading1", "heading 1"), paragraph(LINES[0], note_reference(1))
    base = docx(first, styles=heading, footnotes=footnotes("Old note."))
    added = paragraph(link("Here"), picture("New"), note_reference(1), style="Heading1") + paragraph("Q", style="Quote")
    new = docx(
        added + paragraph(LINES[0], note_reference(2)),
        address="https://example.org/new",
        image=PIXEL + b"new",
        styles=heading + style("Quote", "Quote", BOLD),
        footnotes=footnotes("New note.", "Old note."),
    )
    merged = merge(base, saved_again(edited(base, "Old note", "Reviewed note")), new)
    body, notes = tree(merged), {note.get(f"{W}id"): text_of(note) for note in tree(merged, "footnotes")}
    assert target_of(merged, body.find(f".//{W}hyperlink")) == "https://example.org/new"
    assert unpacked(merged)["word/" + target_of(merged, body.find(".//{*}blip"))] == PIXEL + b"new"
    defined = [each.get(f"{W}styleId") for each in tree(merged, "styles")]
    assert [each.get(f"{W}val") for each in body.iter(f"{W}pStyle")] == defined == ["Titre1", "Quote"]
    referred = [notes[each.get(f"{W}id")] for each in body.iter(f"{W}footnoteReference")]
    assert referred == list(notes.values())[1:] == [" New note.", " Reviewed note."]


def test_a_first_note_brings_its_part():
    new = docx(paragraph(LINES[0]) + paragraph(LINES[1], note_reference(1)), footnotes=footnotes("A note."))
    merged = merge(of_lines(LINES[:2]), of_lines(["Reviewed.", LINES[1]]), new)
    assert lines_of(merged) == ["Reviewed.", LINES[1]] and lines_of(merged, "footnotes") == [" A note."]
    assert all(
        b"footnotes.xml" in unpacked(merged)[name] for name in ("[Content_Types].xml", "word/_rels/document.xml.rels")
    )


def test_a_new_item_joins_its_list_and_a_new_list_is_defined():
    def listed(*items):
        numbering = sorted(
            xml
            for number, form in {(number, "decimal" if number == 1 else "bullet") for number, _ in items}
            for xml in (
                f'<w:abstractNum w:abstractNumId="{number}"><w:lvl><w:numFmt w:val="{form}"/></w:lvl></w:abstractNum>',
                f'<w:num w:numId="{number}"><w:abstractNumId w:val="{number}"/></w:num>',
            )
        )
        item = '<w:pPr><w:numPr><w:numId w:val="{}"/></w:numPr></w:pPr>'
        return docx("".join(paragraph(item.format(n), text) for n, text in items), numbering="".join(numbering))

    new = listed((1, LINES[0]), (1, LINES[1]), (2, LINES[2]))
    merged = merge(listed((1, LINES[0])), saved_again(listed((1, "Reviewed."))), new)
    first, second, third = (each.get(f"{W}val") for each in tree(merged).iter(f"{W}numId"))
    numbering = tree(merged, "numbering")
    shared = numbering.find(f"{W}num[@{W}numId='{third}']")[0].get(f"{W}val")
    assert first == second != third
    assert numbering.find(f"{W}abstractNum[@{W}abstractNumId='{shared}']//{W}numFmt").get(f"{W}val") == "bullet"


def test_rows_come_and_go_but_columns_do_not():
    base = docx(table(["One", "Two"], ["Three", "Four"], ["Five", "Six"]) + paragraph())
    reviewed = saved_again(edited(base, "Two", "Deux"))
    new = docx(table(["One", "Two"], ["Five", "Six"], ["Seven", "Eight"]) + paragraph())
    assert lines_of(merge(base, reviewed, new)) == ["One", "Deux", "Five", "Six", "Seven", "Eight"]
    assert merge(base, reviewed, docx(table(["One", "Two", "X"], ["Three", "Four", "Y"]) + paragraph())) is None


def test_the_source_may_restyle_what_the_reviewer_reworded():
    sheet = style("Heading1", "heading 1", "<w:i/>")
    base = docx(paragraph(LINES[0]) + paragraph(LINES[1]), styles=sheet)
    new = docx(
        paragraph(LINES[0], style="Heading1") + paragraph(run(LINES[1], BOLD)), styles=sheet.replace("w:i/", "w:b/")
    )
    merged = merge(base, saved_again(edited(base, "baker", "cook")), new)
    assert lines_of(merged)[0] == "The cook buys bread." and tree(merged).find(f".//{W}pStyle") is not None
    assert styled(merged, "b") == [LINES[1]] and tree(merged, "styles").find(f".//{W}b") is not None


def test_a_bookmark_of_the_reviewer_stays_on_a_changed_paragraph():
    reviewed = docx(paragraph(bookmark(0, "_Toc9", run(LINES[0]))))
    merged = merge(of_lines(LINES[:1]), reviewed, docx(paragraph(bookmark(0, "intro", run("Other words.")))))
    starts, ends = ([each.get(f"{W}id") for each in tree(merged).iter(f"{W}bookmark{end}")] for end in ("Start", "End"))
    assert lines_of(merged) == ["Other words."] and len(set(starts)) == 2 and sorted(starts) == sorted(ends)


def test_what_cannot_be_carried_or_read_is_declined():
    base, reviewed = of_lines(LINES), of_lines([*LINES, "Reviewed."])
    new = docx("".join(map(paragraph, LINES)) + WITH_HEADER, header=paragraph(text_box("A header")))
    assert merge(base, reviewed, new) is None
    assert merge(base, reviewed[:-40], of_lines(LINES[1:])) is None
    assert merge(base, edited(reviewed, "</w:body>", ""), of_lines(LINES[1:])) is None
    assert merge(base, base, new) == new and merge(base, reviewed, base) == reviewed
