"""Reading a glossary, finding its terms, and putting them into a translation."""

import openpyxl
import pytest

from fairseq_docnmt import UserError, score
from fairseq_docnmt.markup.glossary import Glossary
from support.documents import hostile
from support.harness import write_lines
from support.scripted import translate_line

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
