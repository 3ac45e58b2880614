"""A term goes in only where the words around it stay sound."""

from itertools import pairwise

import pytest

from fairseq_docnmt.markup.glossary import Glossary
from support.scripted import ScriptedDecoder


def scorer_with(costs):
    """Each word costs 1, and each phrase of `costs` so much more."""

    def scorer(sources, prefixes):
        totals = [0, *(len(text.split()) + sum(costs[each] for each in costs if each in text) for text in prefixes)]
        return [[before - after for before, after in pairwise(totals)]] * len(sources)

    return scorer


def translated(source, terms, own, others, costs=()):
    """The model writes `own` when it is left alone, and the first of `others` that it may when it is not."""
    decoder = ScriptedDecoder(lambda _: others if len(decoder.calls) > 1 else own)
    (result,) = decoder.review(
        [source], glossary=Glossary.load(terms, "en", "fr"), word_scorer=scorer_with(dict(costs))
    )
    return result.translation, [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("wrong", "right"), [("son", "sa"), ("le", "la"), ("d'un", "d'une"), ("ce", "cette"), ("du", "de la")]
)
def test_a_noun_gets_the_gender_that_the_model_gives_it_alone(wrong, right):
    own, outputs = f"Voici {wrong} contenu ici", [f"Voici {article} teneur ici" for article in (wrong, right)]
    costs = dict.fromkeys(["un teneur", "le teneur", "du teneur", "cette d"], 3)
    assert translated("Here is its content", {"content": "teneur"}, own, outputs, costs) == (outputs[1], [])
    assert translated("Here is its content", {"content": "teneur"}, own, outputs[:1], costs) == (own, ["missing-term"])


@pytest.mark.parametrize(("wrong", "right"), [("ce", "cet"), ("un nouveau", "un nouvel"), ("ma", "mon")])
def test_the_word_before_a_vowel_takes_its_own_form(wrong, right):
    outputs = [f"Voici {words} usager ici" for words in (wrong, right)]
    found = translated("See a customer", {"customer": "usager"}, f"Voici {wrong} client ici", outputs, {"nouvel d": 5})
    assert found == (outputs[1], [])


def test_a_possessive_before_a_vowel_shows_no_gender():
    costs = dict.fromkeys(["un enquête", "le enquête", "du enquête"], 9)
    found = translated("See his survey", {"survey": "enquête"}, "Voir son sondage", ["Voir son enquête"], costs)
    assert found == ("Voir son enquête", [])


@pytest.mark.parametrize(("cost", "chosen"), [(0, 1), (5, 0)])
def test_two_nouns_get_a_link_unless_the_model_is_against_it(cost, chosen):
    outputs = ["Une chirurgie tumeur ici", "Une chirurgie de tumeur ici"]
    costs = {"chirurgie d": cost, "d'tumeur": 9}
    found = translated("A tumor surgery", {"tumor": "tumeur"}, "Une chirurgie tumorale ici", outputs, costs)
    assert found == (outputs[chosen], [])


@pytest.mark.parametrize(
    "spoiled",
    [
        pytest.param("Voici des traumatismes orofacaux chez les jeunes joueurs du pays", id="a made-up form"),
        pytest.param("Voici des traumatismes in jeunes joueurs du pays", id="a word of the source"),
        pytest.param("Voici des traumatismes chez eux", id="a lost part"),
    ],
)
def test_a_term_never_comes_in_at_the_cost_of_the_other_words(spoiled):
    source, terms = "See orofacial injuries in young players", {"injury": "traumatisme"}
    own, sound = (
        f"Voici des {words} chez les jeunes joueurs du pays" for words in ("plaies faciales", "traumatismes faciaux")
    )
    assert translated(source, terms, own, [spoiled]) == (own, ["missing-term"])
    assert translated(source, terms, own, [spoiled, sound]) == (sound, [])


def test_a_term_that_costs_far_more_here_than_alone_is_in_another_use():
    own, forced = "Ils ont prévu de partir", ["Ils ont forfait de partir"]
    assert translated("Both plan on leaving", {"plan": "forfait"}, own, forced, {"ont forfait": 9})[0] == own
    assert translated("Both plan on leaving", {"plan": "forfait"}, own, forced, {"forfait": 4})[0] == forced[0]


def test_words_far_from_a_term_stay_as_the_model_first_wrote_them():
    own = "Cet examen est très clair et il parle surtout des soins donnés la nuit"
    minimal = own.replace("Cet examen", "Cette revue").replace("clair", "claire")
    outputs = [minimal.replace("soins donnés", "traitements offerts"), minimal]
    source = "This review is very clear and speaks mostly of the care given at night"
    assert translated(source, {"review": "revue"}, own, outputs, {"Cette d": 5}) == (minimal, [])


def test_a_later_term_never_spoils_the_word_before_an_earlier_one():
    own, first = "Voici le contenu et il efface", "Voici la teneur et il efface"
    others = [first, "Voici le teneur et il supprime"]
    costs = dict.fromkeys(["un teneur", "le teneur", "du teneur"], 3)
    terms = {"content": "teneur", "delete": "supprimer"}
    assert translated("Here is content and he deletes", terms, own, others, costs) == (first, ["missing-term"])
