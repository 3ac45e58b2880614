"""Every command knows a format by the same endings, and reads a bilingual file by the same rules."""

import pytest

from fairseq_docnmt.corpus.prefix import files_of
from fairseq_docnmt.corpus.texts import texts_in
from fairseq_docnmt.formats import po, xliff
from fairseq_docnmt.formats.format import REFERENCE, Part
from fairseq_docnmt.formats.registry import BY_ENDING, FORMATS, parse_whole, recognise
from fairseq_docnmt.text.language_names import tag_of_file
from support.documents import accented, unaccented
from support.harness import ROOT
from support.scripted import through

SAMPLES = ROOT / "tests/inputs/documents"
BILINGUAL = [(ending, "messages.po") for ending in po.FORMAT.endings]
BILINGUAL += [(ending, f"version{number}.xliff") for ending in xliff.FORMAT.endings for number in (1, 2)]


def pairs_of(prefix):
    return [row.texts for row in files_of(prefix, ["en", "fr"]).sentences()]


def test_no_ending_or_root_belongs_to_two_formats_and_each_format_does_something():
    names = [name for each in FORMATS for name in (*each.endings, *each.roots)]
    assert len(names) == len(set(names)) and all(each.read or each.parse for each in FORMATS)


@pytest.mark.parametrize(("ending", "sample"), BILINGUAL)
def test_what_translate_fills_in_is_what_a_corpus_lacks(ending, sample, tmp_path):
    path = tmp_path / f"strings{ending}"
    path.write_bytes((SAMPLES / sample).read_bytes())
    assert recognise(path) == (path, BY_ENDING[ending])
    before = pairs_of(tmp_path / "strings")
    assert any(target for _, target in before) and not all(target for _, target in before)
    path.write_text(through(path, accented).replace(" fuzzy,", "").replace("#, fuzzy\n", ""))
    assert not parse_whole(path, ("en", "fr")).passages
    for (source, earlier), (_, target) in zip(before, pairs_of(tmp_path / "strings"), strict=True):
        assert target and (
            target == earlier or unaccented(target).replace(" :", ":") == source or target.startswith("Fermer")
        )


@pytest.mark.parametrize("ending", [ending for ending, each in BY_ENDING.items() if each in (po.FORMAT, xliff.FORMAT)])
def test_a_language_in_the_name_is_found_before_any_ending(ending, tmp_path):
    content = 'msgid "a"\nmsgstr "b"\n' if "po" in ending else (SAMPLES / "version1.xliff").read_text()
    (tmp_path / f"strings.fr{ending}").write_text(content)
    assert tag_of_file(tmp_path / f"strings.fr{ending}", BY_ENDING) == "fr"
    assert len(texts_in(tmp_path / f"strings.fr{ending}")) == 2


def test_an_xliff_corpus_is_read_as_a_stream(tmp_path):
    unit = "<trans-unit><source>One</source><target>Un</target></trans-unit>"
    path = tmp_path / "endless.xlf"
    path.write_text(f"<xliff><file><body>{unit * 40_000}<broken")
    assert next(xliff.FORMAT.read(path, Part(REFERENCE))).text == "Un"
