"""One apostrophe and one spacing for a whole text."""

import random
import re

import pytest

from fairseq_docnmt.text.typography import Typography
from fairseq_docnmt.translation import stream
from support.scripted import ScriptedDecoder, through


@pytest.mark.parametrize("chunk", [1, 50])
@pytest.mark.parametrize("seed", range(10))
def test_a_text_has_one_convention_and_nothing_else_changes(seed, chunk, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_LINES", chunk)
    rng, written = random.Random(seed), []

    def mixed(_):
        written.append("C{}est l{}heure{}{}".format(*rng.choices("'’", k=2), rng.choice(["", " "]), rng.choice("!?:;")))
        return written[-1]

    text = "\n".join(line.translation for line in ScriptedDecoder(mixed).review(["It is time"] * 6, ["So late"] * 6))
    assert len(set(re.findall("['’]", text))) == 1 and len(re.findall(" [!?:;]", text)) == 12
    assert re.sub("['’ ]", "", text) == re.sub("['’ ]", "", "\n".join(written))


@pytest.mark.parametrize(
    ("language", "expected"),
    [("fr", "Note : ici ; là ?!"), ("fr-CA", "Note : ici; là?!"), ("de", "Note: ici; là?!")],
)
def test_spacing_is_the_languages(language, expected):
    assert Typography(language).applied("Note: ici ; là?!", "") == expected


@pytest.mark.parametrize(
    "text", ["À 10:30, sur a.org/b?c=d;e et std::map", "Merci :) ;-) (?)", "Tapez :q ou 'a'", "Sur Yahoo! Mail"]
)
def test_times_code_smileys_and_names_stay(text):
    assert Typography("fr", ["l’eau"]).applied(text, "On Yahoo! Mail") == text


@pytest.mark.parametrize("cry", ["Aha", "Henriot", "Halloo! halloo"])
def test_a_cry_that_is_copied_from_the_source_is_no_name(cry):
    assert Typography("fr").applied(f"{cry}! Viens.", f"{cry}! Come.") == f"{cry}! Viens.".replace("!", " !")


def test_a_catalogues_own_translations_set_the_convention(tmp_path):
    entries = 'msgid "Water?"\nmsgstr "De l’eau\u202f?"\n\nmsgid "It is <b>time</b>!"\nmsgstr ""\n'
    (path := tmp_path / "a.po").write_text(
        f'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n{entries}'
    )
    assert re.search(
        "C’est l’(<b>)?heure(</b>)?\u202f!", re.sub("<b>(l’)", r"\1<b>", through(path, lambda _: "C'est l'heure!"))
    )


def test_the_model_alone_keeps_its_own():
    assert ScriptedDecoder(lambda _: "l'un, l’autre?").review(["Both?"], bare=True)[0].translation == "l'un, l’autre?"
