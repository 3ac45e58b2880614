"""Reading a glossary, finding its terms, and putting them into a translation."""

import openpyxl
import pytest

from fairseq_docnmt import UserError, score
from fairseq_docnmt.markup.glossary import Glossary
from fairseq_docnmt.text.lexicon import lexicon_of
from support.documents import hostile
from support.harness import write_lines
from support.scripted import translate_line

TERMS = {"cell": "cellule", "stem cell": "cellule souche", "trial": "essai clinique", "AIDS": "sida", "study": "étude"}


def test_terms_match_whole_words_and_the_longest_wins():
    def wanted(sentence):
        return [found.written(found.term.targets[0]) for found in Glossary.load(TERMS, "en", "fr").find(sentence)]

    assert wanted("Stem cells and one cell, in two Trials.") == ["Cellules souches", "cellule", "essais cliniques"]
    assert wanted("Excellent industrial aids for studies of AIDS") == ["études", "sida"]


VERBS = {"delete": "supprimer", "log in": "se connecter", "update": "mettre à jour", "to carry": "porter"}
VERBS |= {"plan": "forfait", "power": "pouvoir", "widget": "zorglub", "settings": "paramètres", "improve": "améliorer"}


@pytest.mark.parametrize(
    ("source", "translation", "share"),
    [
        ("She deletes it.", "Elle le supprime.", 100),
        ("It was deleted.", "Elles ont été supprimées.", 100),
        ("She deletes it.", "Elle le supprimers.", 0),
        ("She deletes it.", "Une suppression.", 0),
        ("When you logged in", "Quand vous vous êtes connecté", 100),
        ("Log in now.", "Connectez-vous.", 100),
        ("He logs in.", "Il connecte.", 0),
        ("It never updates.", "Il ne met jamais rien à jour.", 100),
        ("It is updated.", "Elle est mise à jour.", 100),
        ("He carried it.", "Il le porte.", 100),
        ("He carried it.", "Il est au port.", 0),
        ("By improving it.", "En l'améliorant.", 100),
        ("By improving it.", "Par son amélioration.", 0),
        ("Time to plan the trip.", "Il faut prévoir le voyage.", None),
        ("Two widgets.", "Deux zorglubs.", 100),
        ("The power is hers.", "Elle a le pouvoir.", 100),
        ("We plan to go.", "Nous partirons.", None),
        ("It was planned.", "C'était prévu.", None),
        ("The update came.", "La nouvelle version est là.", None),
        ("One setting.", "Un réglage.", None),
    ],
)
def test_a_real_form_counts_as_the_term_and_another_use_is_not_due(source, translation, share):
    assert Glossary.load(VERBS, "en", "fr").share_in([source], [translation]) == share


def test_every_spelling_that_the_search_is_offered_counts_and_is_a_word():
    glossary, french = Glossary.load(VERBS, "en", "fr"), lexicon_of("fr")
    for term in glossary.find("delete, update, carry, plan and power"):
        for spelling in term.term.targets[0].spellings():
            assert not glossary.missing([term], spelling) and french.knows(spelling.split()[0])


def test_the_model_writes_the_term_or_it_is_a_finding():
    glossary = Glossary.load(TERMS | VERBS, "en", "fr")

    def copies(source):
        return "Le premier essai clinique finit." if "essai" in source else "Le premier procès finit."

    def conjugates(source):
        return ["Elle efface le fichier.", "Elle supprimers le fichier.", "Elle supprime le fichier."]

    def stubborn(source):
        return "Elle supprimers le fichier." if "supprimer" in source else "Elle efface le fichier."

    assert translate_line("The first trial ends.", copies, glossary=glossary) == (copies("essai"), [])
    assert translate_line("She deletes the file.", conjugates, glossary=glossary) == (conjugates("")[2], [])
    text, (warning,) = translate_line("She deletes the file.", stubborn, glossary=glossary)
    assert text == "Elle efface le fichier." and "`supprimer` is not used for `deletes`" in warning


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_model_writes_no_term_is_put_in_by_rule(seed):
    glossary, source = Glossary.load(TERMS, "en", "fr"), "A study of {0} stem cells, and a study of AIDS."
    text, warnings = translate_line(source, lambda _: hostile(seed)("Voici X1 ici."), glossary=glossary, guards=False)
    assert glossary.share_in([source], [text]) == 0 and text.count("{0}") == 1
    assert sum("is not used" in warning for warning in warnings) == 3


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
        assert [term.name for term in found] == ["cellule", "essai clinique"]
    for lines, message in ((["cell\tcellule", "trial\t"], "`trial` has nothing"), (["cell", "trial"], "no tab")):
        with pytest.raises(UserError, match=message):
            Glossary.load(write_lines(tmp_path / "bad.tsv", lines), "en", "fr")


def test_score_counts_the_terms_due():
    source = ["Two cells and a cell.", "The trials ended.", "Nothing here."]
    output = ["Deux Cellules et un local.", "Les essais cliniques sont finis.", "Une étude."]
    (system,) = score({"a": output}, [output], source=source, glossary=TERMS).systems
    assert system.glossary == pytest.approx(200 / 3)
