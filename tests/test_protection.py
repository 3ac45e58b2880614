"""Protected spans, capitals, guards and the glossary, with translators that are functions."""

import openpyxl
import pytest
from documents import accented, backwards, hostile
from harness import write_lines
from scripted import translate_line

from fairseq_docnmt import UserError, score
from fairseq_docnmt.evaluation.guards import untranslated
from fairseq_docnmt.markup.glossary import Glossary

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
        translate_line(line, lambda text, seen=seen: seen.append(text) or text)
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
    assert translate_line(line, lambda text: seen.append(text) or text, splits=True)[0] == line
    assert seen == ["Dr. Smith saw Fig. 2 at X1.", "It shows S. aureus!", "Is it 3.5 mm?", '"Yes."']


@pytest.mark.parametrize(
    ("source", "output", "warning"),
    [
        ("It costs 1,250.50 in 2020.", "Cela coûte 1 250,50 en 2020.", None),
        ("From 12.03.2020, p = 0.001.", "Dès le 12/03/2020, p = 0,001.", None),
        ("Take 1.5 mg a day.", "Prenez 15 mg par jour.", "number 1.5"),
        ("Take 20 of the 300 pills.", "Prenez 20 des pilules.", "number 300"),
        ("Keep it at ≥ 30.", "Gardez-le à ≤ 30.", "sign ≥"),
        ("Open the file.", "Ouvrez le fichier " + "de la page " * 5, "loop"),
        ("Open the file.", "Ouvrez le fichier" + "." * 30, "loop"),
        ("The government has announced a plan for the coming year.", "Le gouvernement.", "too short"),
        ("Open it. Read it. Close it.", "Ouvrez-le donc. Lisez-le bien.", "3 sentences became 2"),
        ("Mr Łukasz came.", "M. \ufffd\ufffdukasz est venu.", "broken character"),
        ("Cancers of the mouth: a case report", "Cancers of the mouth: a case report", "untranslated"),
        ("Florid dysplasia of the jaw and its care", "Florid dysplasie of the jaw and its care", "untranslated"),
        ("He said: let us take our journey now.", "Il a dit : « Let us take our journey now ».", "untranslated"),
        ("Ask the New York Times Book Review.", "Demandez à la New York Times Book Review.", None),
        ("It grows in vitro and in vivo as well.", "Il croît aussi in vitro et in vivo.", None),
        ("Streptococcus mutans", "Streptococcus mutans", None),
    ],
)
def test_guards(source, output, warning):
    text, warnings = translate_line(source, lambda _: output)
    assert [warning in found for found in warnings] == [True] * bool(warning)
    assert "\ufffd" not in text


def test_a_model_that_rewrites_one_language_may_copy():
    line = "This sentence needs no correction at all."
    assert list(untranslated(line, line, ("en", "fr"))) and not list(untranslated(line, line, ("en", "en")))


TERMS = {"cell": "cellule", "stem cell": "cellule souche", "trial": "essai clinique", "AIDS": "sida", "study": "étude"}


def test_terms_match_whole_words_and_the_longest_wins():
    def wanted(sentence):
        return [found.wanted for found in Glossary.load(TERMS, "en", "fr").find(sentence)]

    assert wanted("Stem cells and one cell, in two Trials.") == ["Cellules souches", "cellule", "essais cliniques"]
    assert wanted("Excellent industrial aids for studies of AIDS") == ["études", "sida"]


def test_a_term_takes_the_place_of_the_models_own_word():
    glossary = Glossary.load(TERMS, "en", "fr")
    copies = translate_line("The first trial ended.", lambda text: text.replace("trial", "procès"), glossary=glossary)
    assert copies == ("The first essai clinique ended.", [])
    text, warnings = translate_line("The first trial ended.", lambda _: "The first procès ended.", glossary=glossary)
    assert text == "The first essai clinique ended." and "alignment" in warnings[0]
    source = "A study of {0} stem cells, and a study of AIDS."
    for seed in range(20):
        text, _ = translate_line(source, hostile(seed), glossary=glossary)
        assert glossary.share_in([source], [text]) == 100 and text.count("{0}") == 1


def test_a_glossary_is_read_as_users_save_it(tmp_path):
    book = openpyxl.Workbook()
    for row in [("French", "English"), *((target, source) for source, target in TERMS.items())]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    paths = [
        tmp_path / "a.xlsx",
        write_lines(tmp_path / "a.tsv", map("\t".join, TERMS.items())),
        write_lines(tmp_path / "a.txt", map("\t".join, TERMS.items())),
        write_lines(tmp_path / "a.csv", ["\ufeffsource;target\r", ";\r", *map(" ; ".join, TERMS.items())]),
    ]
    for path in paths:
        found = Glossary.load(path, "en", "fr").find("a cell, the source of a trial in English")
        assert [term.wanted for term in found] == ["cellule", "essai clinique"]
    for lines, message in ((["cell\tcellule", "trial\t"], "`trial` has nothing"), (["cell", "trial"], "no tab")):
        with pytest.raises(UserError, match=message):
            Glossary.load(write_lines(tmp_path / "bad.tsv", lines), "en", "fr")


def test_score_counts_the_terms_due():
    source = ["Two cells and a cell.", "The trials ended.", "Nothing here."]
    output = ["Deux Cellules et un local.", "Les essais cliniques sont finis.", "Une étude."]
    (system,) = score({"a": output}, [output], source=source, glossary=TERMS).systems
    assert system.glossary == pytest.approx(200 / 3)


@pytest.mark.parametrize("word", ["PREFIX.LANG", "String.Format", "Yahoo!News", "Ask?Me", "os.Path.Join", "dict.*.txt"])
def test_a_stop_inside_a_word_ends_no_sentence(word):
    line, seen = f"It writes {word} for you. Then it stops.", []
    assert translate_line(line, lambda text: seen.append(text) or text, splits=True)[0] == line and len(seen) == 2
