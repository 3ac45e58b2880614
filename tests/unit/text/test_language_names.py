"""Which spellings of a language are understood, and which words are not taken for one."""

import pytest

from fairseq_docnmt import PrepareOptions, convert, prepare
from support.harness import lines_of, write_lines


@pytest.mark.parametrize(
    ("header", "codes"),
    [
        ("English\tFRENCH", ["en", "fr"]),
        ("deu\tcze", ["de", "cs"]),
        ("EN-US\tpt_BR", ["en", "pt"]),
        ("arb\tcmn_Hans", ["ar", "zh"]),
        ("Farsi\tSlovene", ["fa", "sl"]),
        ("Bengali\tNorwegian", ["bn", "no"]),
    ],
)
def test_a_header_names_its_languages_in_any_spelling(header, codes, tmp_path):
    converted = convert([write_lines(tmp_path / "pairs.tsv", [header, "one\tun"])], tmp_path / "out")
    assert converted.files == [f"{tmp_path}/out.{code}" for code in codes]
    assert [lines_of(path) for path in converted.files] == [["one"], ["un"]]


@pytest.mark.parametrize("pair", ["yes\toui", "the\tle", "to\tsa", "hat\trun", "in\ten", "Germany\tEnglishman"])
def test_words_that_resemble_a_language_stay_text(pair, tmp_path):
    converted = convert([write_lines(tmp_path / "en-fr.tsv", [pair, "one\tun"])], tmp_path / "out")
    assert [lines_of(path)[0] for path in converted.files] == pair.split("\t")


def test_a_prefix_finds_files_under_three_letter_codes(tmp_path):
    write_lines(tmp_path / "train.ger", ["eins zwei"])
    write_lines(tmp_path / "train.cmn", ["一"])
    inputs = {"trainpref": [tmp_path / "train"], "destdir": tmp_path / "data", "subword": "none"}
    manifest = prepare(PrepareOptions(source_lang="de", target_lang="zh", **inputs))
    assert manifest["splits"]["train"]["words"] == {"de": 2, "zh": 1}
