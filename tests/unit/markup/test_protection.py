"""Protected spans, capitals and sentences, with translators that are functions."""

import pytest

from fairseq_docnmt.text.words import sentence_spans
from support.documents import accented, backwards, hostile
from support.scripted import translate_line

SPANS = [
    "https://example.org/a_(b)?c=1&d=e", "www.example.com/help", "press.office@example.org", "%s", "%1$@", "%(name)s",
    "%.2f", "{0}", "{name}", "{{ name }}", "$name", "${HOME}", "`open(file)`", "👍🏽", "👩‍🔬", "🇫🇷", "&buttoninfo",
]  # fmt: skip


@pytest.mark.parametrize("span", SPANS)
def test_a_span_is_hidden_from_the_model_and_comes_out_once(span):
    for line in (f"Please see {span} for more.", f"{span} is here", f"Now go to ({span})."):
        assert translate_line(line, lambda text: accented(text) * (span not in text))[0] == span.join(
            map(accented, line.split(span))
        )
        for function in (backwards, lambda _: "rien", lambda text: f"{text} {text}", *map(hostile, range(8))):
            assert translate_line(line, function)[0].count(span) == 1


def test_ordinary_text_reaches_the_model_as_it_is():
    for line in (
        "It rose by 20% since May, to $5 or 5%of all.",
        "AT&T and R&D (p<0.05, n>3) agree®.",
        "A `quoted' one.",
    ):
        seen = []
        translate_line(line, lambda text, seen=seen: seen.append(text) or text, guards=False)
        assert seen == [line]


def test_placeholders_without_numbers_keep_their_order():
    assert translate_line("%1$s met %2$s", backwards)[0] == "%2$s met %1$s."
    text, warnings = translate_line("%s has %d", backwards)
    assert text == "%s has %d." and "order" in warnings[0]


def test_a_lost_stand_in_is_tried_under_another_name_before_it_is_put_back():
    assert translate_line("Open {0} now", lambda text: accented(text).replace("X1", "")) == ("Opḛn {0} nọw", [])
    text, warnings = translate_line("Open {0} now", lambda _: "Open now")
    assert text == "Open {0} now" and "dropped {0}" in warnings[0]


def test_a_line_without_words_is_copied_and_capitals_are_put_back():
    for line in ("2024", "§ 4", "---", "..........", "€ 1,250.00", "👍", "https://example.org/a", "%s: %d"):
        assert translate_line(line, lambda _: "autre") == (line, [])
    known = {"Do not open X1. I said so.": "N'ouvrez pas X1. Je l'ai dit.", "DNA": "ADN"}
    assert translate_line("DO NOT OPEN {name}. I SAID SO.", known.get)[0] == "N'OUVREZ PAS {name}. JE L'AI DIT."
    assert translate_line("DNA", known.get)[0] == "ADN"


def test_paragraphs_are_split_at_sentences_alone():
    seen = []
    line = 'Dr. Smith saw Fig. 2 at www.a.org. It shows S. aureus! Is it 3.5 mm? "Yes."'
    assert translate_line(line, lambda text: seen.append(text) or text, splits=True, guards=False)[0] == line
    assert seen == ["Dr. Smith saw Fig. 2 at X1.", "It shows S. aureus!", "Is it 3.5 mm?", '"Yes."']


@pytest.mark.parametrize("word", ["PREFIX.LANG", "String.Format", "Yahoo!News", "Ask?Me", "os.Path.Join", "dict.*.txt"])
def test_a_stop_inside_a_word_ends_no_sentence(word):
    line, seen = f"It writes {word} for you. Then it stops.", []
    assert translate_line(line, lambda text: seen.append(text) or text, splits=True, guards=False)[0] == line
    assert len(seen) == 2


@pytest.mark.parametrize(
    "line",
    [
        "If your usual shell is bash, add the following two lines to the file in your own home folder (and replace "
        "the values with more relevant ones!):",
        "It shall be to him, and to his offspring after him, the covenant of a priesthood, because he made atonement "
        "for all of the children of the land.’ ”",
    ],
)
def test_closing_signs_start_no_sentence(line):
    assert sentence_spans(line, "en") == [(0, len(line))]
