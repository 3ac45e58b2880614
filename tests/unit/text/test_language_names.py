"""Which spellings of a language are understood, and which words are not taken for one."""

import pytest

from fairseq_docnmt import PrepareOptions, convert, prepare
from fairseq_docnmt.text.language_names import closest_codes, gettext_name, standard_tag, varieties_agree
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


@pytest.mark.parametrize(
    ("language", "codes", "expected"),
    [
        ("fr", "fra_Latn fur_Latn", "fra_Latn"),
        ("French", "fr_XX fi_FI", "fr_XX"),
        ("zh", "zho_Hans zho_Hant yue_Hant", "zho_Hans"),
        ("zh-TW", "zho_Hans zho_Hant", "zho_Hant"),
        ("zh", "cmn cmn_Hans cmn_Hant wuu", "cmn_Hans"),
        ("zh-HK", "cmn cmn_Hans cmn_Hant yue_Hant", "cmn_Hant"),
        ("zh-Hant", "zh zh_cn zh_tw", "zh_tw"),
        ("ko", "kor kor_Hang kor_Hani", "kor_Hang"),
        ("ar", "arb_Arab arb_Latn ary_Arab", "arb_Arab"),
        ("ar", "ara arb arz", "ara"),
        ("pt", "pt_BR pt", "pt"),
        ("pt-BR", "pob por", "pob"),
        ("pt-AO", "pob por", "por"),
        ("pt-BR", "pt pt_BR pt_br pt_PT", "pt_BR"),
        ("es-MX", "es es_AR es_MX", "es_MX"),
        ("es-BO", "es es_AR es_MX", "es"),
        ("fa-AF", "pes_Arab prs_Arab", "prs_Arab"),
        ("sr-ME", "srp_Cyrl srp_Latn", "srp_Latn"),
        ("no", "nno_Latn nob_Latn", "nob_Latn"),
        ("nb", "da no", "no"),
        ("ps", "pbt_Arab pes_Arab", "pbt_Arab"),
        ("tl", "fil fi", "fil"),
        ("en-GB", "en en_xx_simple", "en"),
        ("acm", "acm_Arab", "acm_Arab"),
        ("zh-TW", "zh", ""),
        ("sr-Latn", "srp_Cyrl", ""),
        ("pa-PK", "pan_Guru", ""),
        ("pt-PT", "pob", ""),
        ("nn", "no", ""),
        ("ms", "ind_Latn", ""),
        ("da", "nob_Latn swe_Latn", ""),
        ("../x", "fr", ""),
    ],
)
def test_a_language_finds_the_models_own_code_and_never_a_neighbours(language, codes, expected):
    assert closest_codes(language, codes.split()) == expected.split()


@pytest.mark.parametrize(
    ("name", "tag", "in_gettext"),
    [
        ("isl", "is", "is"),
        ("swh_Latn", "sw", "sw"),
        ("tgl_Latn", "tl", "tl"),
        ("ast_Latn", "ast", "ast"),
        ("zho_Hant", "zh-Hant", "zh_TW"),
        ("srp_Latn", "sr-Latn", "sr@latin"),
        ("kas_Deva", "ks-Deva", "ks@devanagari"),
        ("prs_Arab", "fa-AF", "fa_AF"),
        ("pob", "pt-BR", "pt_BR"),
        ("ja_XX", "ja", "ja"),
        ("ar_AR", "ar", "ar"),
        ("fr_CA", "fr-CA", "fr_CA"),
        ("tgt", "tgt", "tgt"),
    ],
)
def test_a_models_code_is_written_as_files_spell_it(name, tag, in_gettext):
    assert (standard_tag(name), gettext_name(name)) == (tag, in_gettext)
    assert varieties_agree(tag, name) and varieties_agree(in_gettext, name)


def test_a_prefix_finds_the_files_of_a_rarer_language_too(tmp_path):
    write_lines(tmp_path / "train.wel", ["un dau"])
    write_lines(tmp_path / "train.af", ["een"])
    inputs = {"trainpref": [tmp_path / "train"], "destdir": tmp_path / "data", "subword": "none"}
    manifest = prepare(PrepareOptions(source_lang="cy", target_lang="afr", **inputs))
    assert manifest["splits"]["train"]["words"] == {"cy": 2, "afr": 1}
