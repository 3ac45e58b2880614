"""A file's own word on its encoding and its language."""

import pytest

from fairseq_docnmt import UserError
from fairseq_docnmt.formats.edited_text import EditedText

LANGUAGES = ("en", "fr")


def with_ending(file, ending):
    file.edit(len(file.text), len(file.text), ending)
    return file.render([])[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_outranks_a_declaration_and_stays(encoding):
    file = EditedText("\ufeffcafé".encode(encoding), "a", LANGUAGES, "koi8-r")
    assert file.text == "café"
    assert with_ending(file, " 語") == "\ufeffcafé 語".encode(encoding)


def test_a_declared_encoding_stays_only_where_references_can_hold_any_translation():
    content = "café".encode("latin-1")
    assert with_ending(EditedText(content, "a", LANGUAGES, "latin-1"), " œ") == "café œ".encode()
    assert (
        with_ending(EditedText(content, "a", LANGUAGES, "latin-1", has_references=True), " œ") == content + b" &#339;"
    )


@pytest.mark.parametrize(
    ("encoding", "message"),
    [(None, "line 2: not UTF-8"), ("ascii", "line 2: not ascii"), ("klingon", "unknown encoding"), ("zip", "unknown")],
)
def test_bytes_that_belie_the_declaration_are_refused(encoding, message):
    with pytest.raises(UserError, match=message):
        EditedText("one\ncafé".encode("latin-1"), "a", LANGUAGES, encoding)


def test_only_another_source_language_is_refused():
    file = EditedText(b"one\ntwo", "a", LANGUAGES)
    for stated in (None, "", "en", "EN-gb", "en_US", "eng", "English", "und", "mul", "x-default", "{{ lang }}"):
        file.require_source_language(stated, 4)
    for stated in ("de", "fr-CA", "zh_TW", "German"):
        with pytest.raises(UserError, match=f"line 2: .* in {stated}, but the model reads en"):
            file.require_source_language(stated, 4)
