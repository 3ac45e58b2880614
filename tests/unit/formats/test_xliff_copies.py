"""A code that a message's branches repeat stays valid in XLIFF 2."""

import pytest
from lxml import etree

from fairseq_docnmt.formats.registry import parse_whole
from support.scripted import ScriptedDecoder

CODES = ['<ph id="1"/>', '<pc id="1">new</pc>', '<sc id="1"/>new<ec startRef="1"/>', '<ph id="1" dataRef="d"/>']


@pytest.mark.parametrize("code", CODES)
def test_a_repeated_code_has_its_own_id(code, tmp_path):
    source = f"{{n, plural, one {{# mail came.}} other {{# mails {code} came.}}}}"
    (tmp_path / "a.xlf").write_text(
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"><file id="f"><unit id="u">'
        f"<segment><source>{source}</source></segment></unit></file></xliff>"
    )
    parsed, decoder = (
        parse_whole(tmp_path / "a.xlf", ("en", "ru")),
        ScriptedDecoder(lambda text: text.replace("came", "went")),
    )
    decoder.target = type(decoder.target)("ru", decoder.target_dictionary)  # Russian needs more branches.
    chunks = decoder.stream(True, guards=False).translate_chunks(parsed.passages)
    content, _ = parsed.render([each.passage for chunk in chunks for each in chunk])
    target = etree.XML(content).find(".//{*}target")
    first, *copies = target.xpath("*[@id]")
    ids = target.xpath("*/@id")
    assert copies and len(set(ids)) == len(ids) and first.get("id") == "1"
    assert all(copy.get("copyOf") == (None if copy.get("dataRef") else "1") for copy in copies)
    assert target.xpath("*/@startRef") == (ids if "<ec" in code else [])
