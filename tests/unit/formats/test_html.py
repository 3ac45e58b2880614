"""HTML as a browser reads it: what is translated, what stays, and where a sentence ends."""

import lxml.html
import pytest

from fairseq_docnmt import UserError
from support.documents import accented, hostile, unaccented
from support.edited_files import findings_of, sentences_of, translated

PAGE = "page.html"


@pytest.mark.parametrize(
    ("page", "sentences"),
    [
        ('<p translate="no">Keep <x-icon></x-icon> this <button>and</button> this.</p><p>Go.</p>', ["Go."]),
        ('<p translate="no">Keep this.<div>Go home.</div>', ["Go home."]),
        ('<p lang="de">Das ist <ruby>gut</ruby> und schön.</p>', []),
        ('<p xml:lang="de" lang="en">Das ist gut.</p>', []),
        ('<div lang="de">Gut.<p lang="en-GB">Go home.</p></div>', ["Go home."]),
        ('<div lang="de"><p translate="yes">Gut.</p></div>', []),
        ('<div translate="no">Keep.<p translate="">Go.</p><p translate>Run.</p><p translate="x">Keep.</p>', ["Go.", "Run."]),
        ('<label translate="NO">Keep <span translate="yes">your name</span> this</label>', ["your name"]),
        ('<pre>keep <i translate="yes">a note\n  and more</i></pre><script translate="yes">keep()</script>', ["a note", "and more"]),
        ('<table><tr><td translate="no"></div>Keep.<td>Go.</table>', ["Go."]),
        ('<b><div translate="no"></b>Keep.</div>Go.', ["Go."]),
    ],
)  # fmt: skip
def test_translate_and_lang_are_inherited_as_the_standard_says(page, sentences):
    assert sentences_of(PAGE, page) == sentences


def test_only_translated_content_is_given_the_new_language():
    kept = '<pre lang="python">a</pre><script lang="ts"></script><style lang="scss"></style><code lang="en">a</code>'
    kept += '<p lang="en" translate="no">a</p><p lang="de">a</p><p lang="{{ code }}">a</p><p lang="">a</p>'
    changed = '<html lang={0} xml:lang="{0}"><meta http-equiv="Content-Language" content="{0}"><p lang="{0}">a</p>'
    assert translated(PAGE, changed.format("en") + kept, str) == changed.format("fr") + kept


@pytest.mark.parametrize(
    "start", ['<html lang="de">', '<html xml:lang="de-AT">', '<meta http-equiv="content-language" content="de">']
)
def test_a_page_in_another_language_is_refused(start):
    with pytest.raises(UserError, match="line 2: .* in de"):
        translated(PAGE, f"<!doctype html>\n{start}<p>Gut.</p>", str)


@pytest.mark.parametrize("name", ["button", "my-word", "RouterLink", "output", "label", "a", "ruby", "slot"])
def test_an_inline_element_does_not_cut_its_sentence(name):
    page = f"<p>Press the <{name}>red</{name}> one now.</p>"
    assert sentences_of(PAGE, page) == ["Press the red one now."]
    assert unaccented(translated(PAGE, page, accented)) == page


@pytest.mark.parametrize("name", ["button", "card-line", "a"])
def test_controls_side_by_side_are_no_sentence(name):
    assert sentences_of(PAGE, f"<div><{name}>Save</{name}> <{name}>Go back</{name}></div>") == ["Save", "Go back"]


def test_spans_are_one_sentence_unless_they_are_labels_or_commands():
    assert sentences_of(PAGE, "<span>I met </span><span>Tom</span> <span>today</span>") == ["I met Tom today"]
    assert sentences_of(PAGE, "<span>My shop</span><span>Old books</span>") == ["My shop", "Old books"]
    assert sentences_of(PAGE, 'Run <span class="command">make all</span> now.') == ["Run X1 now."]


def test_text_inside_an_embedded_element_is_translated_by_itself():
    page = "<p>Show <select><option>Ten<option>Twenty</select> books.<svg><title>A rose</title><g>x</g></svg></p>"
    assert sentences_of(PAGE, page) == ["Show X1 books.", "Ten", "Twenty", "A rose"]
    assert translated(PAGE, page, accented).count("ḛ") == 3


@pytest.mark.parametrize(
    "icon",
    [
        '<span class="material-icons">home</span>',
        '<i class="big material-symbols-rounded">\n  arrow_forward\n</i>',
        "<mat-icon>delete</mat-icon>",
        '<span class="app-icon">close</span>',
    ],
)
def test_the_name_of_an_icon_stays(icon):
    page = f"<p>{icon} Go home.</p><p>Press {icon} to leave.</p><button>{icon}</button>"
    assert sentences_of(PAGE, page) == ["Go home.", "Press X1 to leave."]
    assert translated(PAGE, page, accented).count(icon) == 3


READ = [
    "<input placeholder={}>", "<input type=Submit value={}>", "<input value={} type=reset>", "<textarea placeholder={}></textarea>",
    "<b aria-label={}></b>", "<b aria-description={}></b>", "<b aria-valuetext={}></b>", "<img alt={}>", "<code title={}>a</code>",
    "<select><optgroup label={}></select>", "<track label={}>", "<table><tr><th abbr={}></table>",
    "<meta name=description content={}>", "<meta content={} property=og:title>", "<meta name=twitter:image:alt content={}>",
]  # fmt: skip
UNREAD = [
    "<input value={}>", "<input type=hidden value={}>", "<input name={}>", "<button value={}></button>", "<b :title={}></b>",
    "<b [title]={}></b>", "<b v-bind:title={}></b>", "<b aria-labelledby={}></b>", "<meta name=viewport content={}>",
    "<meta property=og:type content={}>", "<img translate=no alt={}>", "<p lang=de><img alt={}>", "<b data-key={}></b>",
]  # fmt: skip


@pytest.mark.parametrize("value", ['"the door"', "'the door'", "door"])
def test_the_attributes_that_a_reader_sees_are_translated(value):
    for tag in READ + UNREAD:
        assert len(sentences_of(PAGE, tag.format(value))) == (tag in READ), tag


def test_no_output_leaves_its_attribute():
    def names(page):
        return [(element.tag, element.keys()) for element in lxml.html.document_fromstring(page).iter()]

    page = "".join(tag.format(value) for tag in READ for value in ('"the door"', "'the door'", "door"))
    for seed in range(10):
        assert names(translated(PAGE, page, hostile(seed))) == names(page)


@pytest.mark.parametrize(
    ("opening", "item"),
    [
        ("<ul>", "<li><font size=2>"),
        ("", "<p><span>"),
        ("<dl>", "<dt><b>"),
        ("<table>", "<tr><td><i>"),
        ("", "<a href=x>"),
    ],
)
def test_an_unclosed_inline_tag_ends_with_its_block(opening, item):
    assert translated(PAGE, opening + f"{item}Go home. " * 300, accented).count("họmḛ") == 300


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (PAGE, "<p>Put the <code> tag here.<p>Go home."),
        ("page.md", "Put the <code> tag here.\n\nGo home.\n"),
        ("page.md", "Put the <kbd> tag here.\n\nGo home. Use `</kbd>`.\n"),
        ("page.md", "Put the <pre> tag here.\n\nGo home.\n"),
    ],
)
def test_unclosed_code_ends_with_its_paragraph(name, text):
    assert "Gọ họmḛ." in translated(name, text, accented)


@pytest.mark.parametrize(
    "page",
    [
        "<p>Put the <code> Some words stay here</p>",
        '<p lang="de">Some words stay here</p>',
        "<textarea>Some words stay here</textarea>",
        '<x-card heading="Some words stay here"></x-card>',
        '<script type="text/template"><p>Some words stay here</p></script>',
        '<?php echo "Some words stay here"; ?>',
        "{% translate 'Some words stay here' %}",
    ],
)
def test_prose_that_stays_is_a_finding_unless_the_page_asks_for_it(page):
    ((code, message),) = findings_of(PAGE, page)
    assert code == "untranslated" and "Some words stay here" in message
    assert findings_of(PAGE, '<p translate="no">Some words stay here</p><pre>Some words stay here</pre>') == []


@pytest.mark.parametrize(
    ("declaration", "encoding"),
    [
        ('<meta charset="ISO-8859-1">', "cp1252"),
        (
            '<!-- <meta charset="koi8-r"> --><meta http-equiv="Content-Type" content="text/html; charset=macintosh">',
            "mac-roman",
        ),
        ('<?xml version="1.0" encoding="windows-1252"?>', "cp1252"),
        ('<meta charset="utf-16">', "utf-8"),
        ("\ufeff", "utf-16-be"),
    ],
)
def test_a_page_keeps_the_encoding_that_it_declares(declaration, encoding):
    page = f"{declaration}<p>The café’s door</p>"
    assert sentences_of(PAGE, page, encoding) == ["The café’s door"]
    after = translated(PAGE, page, accented, encoding)
    assert after.startswith(declaration)
    assert lxml.html.fromstring(after.removeprefix(declaration)).text == "Thḛ café’s dọọr"


def test_front_matter_stays_and_a_title_in_it_is_reported():
    page = "---\nlayout: home\ntitle: The door\n---\n<p>{0}</p>"
    assert translated(PAGE, page.format("The door"), accented) == page.format("Thḛ dọọr")
    assert [code for code, _ in findings_of(PAGE, page.format(""))] == ["untranslated"]
    assert not findings_of(PAGE, "---\nlayout: home\n---\n")


@pytest.mark.parametrize(
    ("name", "frame"), [(PAGE, "<h1>{}</h1>"), ("a.md", "# {}"), ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\n{}\n")]
)
@pytest.mark.parametrize("text", ["The ~Open folder", "The fol_der"])
def test_a_document_has_no_access_keys(name, frame, text):
    assert sentences_of(name, frame.format(text)) == [text]
