"""Spreadsheets, translation memories and catalogues, as their tools save them."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import polib
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from fairseq_docnmt import PrepareOptions, UserError, convert, prepare, score_files
from support.harness import lines_of, refused, run, write_lines

PAIRS = [
    ("The cat sleeps.", "Le chat dort."),
    ("It costs 3.50, he says.", "Cela coûte 3,50, dit-il."),
    ('"No;\nnever."', "« Non ;\njamais. »"),
    ("It rains.", "Il pleut."),
]
EXPECTED = [tuple(" ".join(text.split()) for text in pair) for pair in PAIRS]


def converted(path, languages=("en", "fr"), **options):
    prefix = Path(path).parent / "converted/out"
    for earlier in prefix.parent.glob("*"):
        earlier.unlink()
    convert([path], prefix, **dict(zip(("source_lang", "target_lang"), languages, strict=False)), **options)
    return list(zip(*(lines_of(f"{prefix}.{language}") for language in languages or ("en", "fr")), strict=True))


def save(rows, path, **dialect):
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
        return path
    text, width = io.StringIO(), max(map(len, rows))
    csv.writer(text, **dialect).writerows([*row, *[""] * (width - len(row))] for row in rows)
    path.write_bytes(text.getvalue().encode("utf-8-sig"))
    return path


SAVED = {
    "commas": ("t.csv", {}),
    "semicolons": ("t.csv", {"delimiter": ";"}),
    "all quoted": ("t.csv", {"quoting": csv.QUOTE_ALL}),
    "tabs": ("t.tsv", {"delimiter": "\t"}),
    "tabs as text": ("t.txt", {"delimiter": "\t"}),
    "workbook": ("t.xlsx", {}),
}
SWAPPED = [pair[::-1] for pair in PAIRS]
LAYOUTS = {
    "bare": PAIRS,
    "codes": [("fr", "en"), *SWAPPED],
    "names": [("Français", "Anglais"), *SWAPPED],
    "names and codes": [("French (fr-FR)", "English (United States)"), *SWAPPED],
    "roles": [("Target text", "source_text"), *SWAPPED],
    "titles": [("Export",), ("Made on", "2024-01-02"), (), ("FR", "EN"), (), *SWAPPED, (), ()],
    "a title alone": [("Export",), (), *PAIRS],
    "an empty row": [("en", "fr"), *PAIRS[:2], (), *PAIRS[2:]],
    "other columns": [
        ("", "ID", "de", "Target (fr)", "Notes", "Source (en)"),
        *(("", n, "x", t, "", s) for n, (s, t) in enumerate(PAIRS)),
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("saved", SAVED)
def test_a_table_gives_its_pairs_however_it_was_laid_out_and_saved(saved, layout, tmp_path):
    name, dialect = SAVED[saved]
    assert converted(save(LAYOUTS[layout], tmp_path / name, **dialect)) == EXPECTED


CELL = st.text(" ab,;\"'\n\té", min_size=1, max_size=8).filter(str.strip)


@settings(suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5),
    st.sampled_from(["commas", "semicolons", "all quoted", "workbook"]),
)
def test_any_cells_under_a_header_come_back(tmp_path, pairs, saved):
    name, dialect = SAVED[saved]
    expected = [tuple(" ".join(text.split()) for text in pair) for pair in pairs]
    assert converted(save([("en", "fr"), *pairs], tmp_path / name, **dialect)) == expected


def test_excels_tabs_quote_commas_but_typed_quotes_are_text(tmp_path):
    excel = write_lines(tmp_path / "excel.tsv", ['"Yes, sir."\t"Oui, monsieur."', "No.\tNon."])
    assert converted(excel)[0] == ("Yes, sir.", "Oui, monsieur.")
    typed = [('"Yes, sir."', "Oui, monsieur."), ('"Well', '"Bon'), ('then."', 'alors."')]
    assert converted(write_lines(tmp_path / "typed.tsv", map("\t".join, typed))) == typed


def test_sheets_with_the_same_columns_are_documents_and_others_are_named(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    for rows in ([("en", "fr"), *PAIRS[:2]], [("French", "English"), *SWAPPED[2:], (2024, 3.0)]):
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    assert converted(tmp_path / "t.xlsx") == [*EXPECTED, ("3", "2024")] and "sheet Sheet is left out" in caplog.text
    assert len(set(lines_of(tmp_path / "converted/out.docids"))) == 2


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.csv", "en,fr\ncafé,café\n".encode("cp1252"), "CSV UTF-8 or XLSX"),
        ("t.txt", "en\tfr\na\tb\n".encode("utf-16"), "CSV UTF-8 or XLSX"),
        ("t.xls", b"\xd0\xcf\x11\xe0\xa1", "spreadsheet"),
        ("t.xlsx", b"PK\x03\x04", "damaged"),
        ("t.csv", b"en,fr\nYes, sir.,Oui\n", "line 2: more columns"),
        ("t.csv", b'en,fr\n"Yes,Oui\nNo,Non\n', "line 2.*quote"),
        ("t.csv", b"a,b;c\nd,e;f\n", "',' or by ';'"),
        ("t.csv", b"1,one,un\n2,two,deux\n", "header"),
        ("t.csv", b"de,en\neins,one\n", "marked as de, en, not fr"),
        ("t.csv", b"en,fr-FR,fr-CA\na,b,c\n", "fr-fr, fr-ca"),
        ("t.csv", b"fr\nOui\n", "one language"),
        ("t.jsonl", b'{"target": "a"}\n{"source": "b", "target": "c"}\n', "line 1: no source"),
        ("t.po", b'msgid "a"\nnonsense\n', "line 2: neither a comment"),
    ],
)
def test_real_doubt_is_named(name, content, words, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=words):
        converted(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "languages", "is_swapped"),
    [
        ("my_qa.tsv", ("en", "fr"), False),
        ("to-do.csv", ("en", "fr"), False),
        ("corpus_pt-br.tsv", ("en", "pt-BR"), False),
        ("news.fr.tsv", ("en", "fr"), False),
        ("news.en_us-fr_fr.tsv", ("en", "fr"), False),
        ("news.fr-FR_en-GB.csv", ("en", "fr"), True),
        ("news.cy-en.tsv", ("en", "cy"), True),
        ("zh_TW-zh_CN.tsv", ("zh_CN", "zh_TW"), True),
    ],
)
def test_a_name_gives_the_order_only_if_it_holds_a_pair_of_languages(name, languages, is_swapped, tmp_path):
    path = save(SWAPPED if is_swapped else PAIRS, tmp_path / name, delimiter="\t")
    assert converted(path, languages) == EXPECTED


def memory(path, units):
    body = "".join(
        "<tu>" + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items()) + "</tu>"
        for unit in units
    )
    return write_lines(path, [f'<tmx><header srclang="en-US"/><body>{body}</body></tmx>'])


def test_a_language_takes_all_its_varieties_and_a_variety_counts_the_rest(tmp_path, caplog):
    tags = [("en-US", "fr-FR"), ("en", "fr"), ("EN-GB", "fr-CA"), ("en_us", "fr-CA")]
    path = memory(
        tmp_path / "t.tmx", [dict(zip(pair, texts, strict=True)) for pair, texts in zip(tags, PAIRS, strict=True)]
    )
    assert converted(path) == converted(path, ()) == EXPECTED and not caplog.text
    assert [target for _, target in converted(path, ("en", "fr-CA"))] == ["", *(t for _, t in EXPECTED[1:])]
    assert "1 in fr-fr" in caplog.text
    both = memory(tmp_path / "both.tmx", [{"en-GB": "colour", "en-US": "color"}])
    assert converted(both, ("en-US", "en-GB")) == [("color", "colour")]
    options = PrepareOptions(
        source_lang="fr", target_lang="en", trainpref=[path], destdir=tmp_path / "d", subword="none"
    )
    assert prepare(options)["splits"]["train"]["sentences"] == 4


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('<ph type="lb"/>', "a b"),
        ("<ph>&lt;br /&gt;</ph>", "a b"),
        ("<ph>\\n</ph>", "a b"),
        ("<ph>&lt;w:tab/&gt;</ph>", "a b"),
        ('<ph>&lt;mq:ch val="&#9;"/&gt;</ph>', "a b"),
        ("<ph>&lt;b&gt;</ph>", "ab"),
        ('<bpt i="1">&lt;span class="tab"&gt;</bpt>', "ab"),
    ],
)
def test_only_a_code_for_a_break_leaves_a_space(code, expected, tmp_path):
    assert converted(memory(tmp_path / "t.tmx", [{"en": f"a{code}b", "fr": "c"}])) == [(expected, "c")]


XLIFF = {
    "1.2": """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file original="a" source-language="en-US" target-language="fr"><body><group>
<trans-unit id="1"><source>The <g id="1">cat</g><x id="2" ctype="lb"/>sleeps.</source><target>Le chat dort.</target>
<alt-trans><source>x</source><target>y</target></alt-trans></trans-unit></group>
<trans-unit id="2" translate="no"><source>ACME</source></trans-unit>
<trans-unit id="3"><source>One. Two.</source>
<seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source>
<target><mrk mtype="seg" mid="2">Deux.</mrk> <mrk mtype="seg" mid="1">Un.</mrk></target></trans-unit></body></file>
<file original="b" source-language="en-US" target-language="fr"><body>
<trans-unit id="1"><source>New.</source><target state="needs-translation">New.</target></trans-unit></body></file></xliff>""",
    "2.0": """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en" trgLang="fr-FR">
<file id="a"><unit id="1"><segment><source>The <pc id="1">cat</pc><ph id="2" subType="xlf:lb"/>sleeps.</source>
<target>Le chat dort.</target></segment></unit>
<unit id="2"><segment><source>One.</source><target>Un.</target></segment><ignorable><source> </source></ignorable>
<segment><source>Two.</source><target>Deux.</target></segment></unit></file>
<file id="b"><unit id="1"><segment><source>New.</source></segment></unit></file></xliff>""",
}


@pytest.mark.parametrize("kind", [*XLIFF, "po"])
def test_catalogues_give_their_pairs_and_count_what_is_not_translated(kind, tmp_path, caplog):
    path = write_lines(tmp_path / ("t.po" if kind == "po" else "t.xlf"), [XLIFF.get(kind)])
    if kind == "po":
        catalogue = polib.POFile()
        catalogue.metadata = {"Language": "fr_FR", "Content-Type": "text/plain; charset=UTF-8"}
        catalogue.append(polib.POEntry(msgid="The cat\nsleeps.", msgstr="Le chat\u2028dort.", msgctxt="pets"))
        catalogue.append(polib.POEntry(msgid="One.", msgid_plural="Two.", msgstr_plural={0: "Un.", 1: "Deux."}))
        catalogue.append(polib.POEntry(msgid="New.", msgstr="Vieux.", flags=["fuzzy"]))
        catalogue.append(polib.POEntry(msgid="Gone.", msgstr="Parti.", obsolete=True))
        catalogue.save(path)
    assert converted(path) == [PAIRS[0], ("One.", "Un."), ("Two.", "Deux."), ("New.", "")]
    assert "1 of the 4 segments have no text" in caplog.text
    output = write_lines(tmp_path / "output", ["Le chat dort.", "Un.", "Deux.", "Neuf, et pas compté."])
    assert score_files([output], [path]).systems[0].bleu == pytest.approx(100)


def test_a_record_with_unequal_lines_shifts_no_other(tmp_path, caplog):
    texts = [("One.\nTwo.", "Un. Deux."), ("Three.\nFour.", "Trois.\nQuatre."), ("Five. Six.", "Cinq.\nSix.")]
    path = write_lines(tmp_path / "t.jsonl", [json.dumps({"doc_id": "d", "source": s, "target": t}) for s, t in texts])
    assert converted(path) == [
        ("One. Two.", "Un. Deux."),
        ("Three.", "Trois."),
        ("Four.", "Quatre."),
        ("Five. Six.", "Cinq. Six."),
    ]
    assert "in 2 records" in caplog.text


def test_files_keep_the_varieties_that_tell_them_apart(tmp_path):
    paths = [write_lines(tmp_path / f"z.{tag}", [tag]) for tag in ("zh_TW", "zh_CN")]
    for flags in ("", "-s zh_CN -t zh_TW"):
        run(f"docnmt convert {paths[0]} {paths[1]} {flags} -o {tmp_path}/out")
        assert [lines_of(tmp_path / f"out.{tag}") for tag in ("zh_TW", "zh_CN")] == [["zh_TW"], ["zh_CN"]]
    refused(f"docnmt convert {tmp_path} -o {tmp_path}/out", "is a folder")
