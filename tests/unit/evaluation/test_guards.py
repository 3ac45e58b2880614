"""The signs that a translation is faulty, and their silence on sound ones."""

import random

import pytest

from fairseq_docnmt.evaluation.copies import untranslated
from fairseq_docnmt.evaluation.guards import GUARDS
from support.harness import SHARED, needs_shared


def codes(source, translation, languages=("en", "fr")):
    return [finding.code for guard in GUARDS for finding in guard(source, translation, languages)]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("It costs 1,250.50 in 2020.", "Cela coûte 1 250,50 en 2020."),
        ("From 12.03.2020, p = 0.001.", "Dès le 12/03/2020, p = 0,001."),
        ("She has 2 cats and twenty-one dogs.", "Elle a deux chats et 21 chiens."),
        ("The 1st king of the 19th century.", "Le premier roi du XIXe siècle."),
        ("Come at 3 pm, or at 10:00.", "Venez à 15 h, ou à 10 h."),
        ("In the 1990s, in my 20s.", "Dans les années 90, dans la vingtaine."),
        ("It sold 1,500,000 copies.", "Il s'est vendu à 1,5 million d'exemplaires."),
        ("Ask the New York Times Book Review.", "Demandez à la New York Times Book Review."),
        ("It grows in vitro and in vivo as well.", "Il croît aussi in vitro et in vivo."),
        ("Streptococcus mutans", "Streptococcus mutans"),
        ("Red Hat Enterprise Linux", "Red Hat Enterprise Linux"),
        ("Welcome to Visual Studio Code", "Bienvenue dans Visual Studio Code"),
        ("He runs the Society for the Study of Birds.", "Il dirige la Society for the Study of Birds."),
        ('It prints "the file was not found" again.', 'Il affiche encore "the file was not found".'),
        ("git commit --amend with nothing staged", "git commit --amend with nothing staged"),
        ("dd [OPERAND]...", "dd [OPERAND]..."),
        ("Wow!", "Wow !"),
        ("Notes", "Notes"),
        ("FAQ", "Foire aux questions"),
        ("Privacy Policy", "Politique sur la protection des renseignements personnels"),
        ("Waiting, waiting, waiting.", "En train d'attendre, en train d'attendre, en train d'attendre."),
    ],
)
def test_sound_translations_pass(source, output):
    assert codes(source, output) == []


@pytest.mark.parametrize(
    ("source", "output", "code"),
    [
        ("Take 1.5 mg a day.", "Prenez 15 mg par jour.", "lost-number"),
        ("Take 0.125 mg a day.", "Prenez 125 mg par jour.", "lost-number"),
        ("Take 20 of the 300 pills.", "Prenez 20 des pilules.", "lost-number"),
        ("Take 2 pills.", "Prenez trois pilules.", "lost-number"),
        ("Settings", "5.2 Paramètres", "invented-number"),
        ("Keep it at ≥ 30.", "Gardez-le à ≤ 30.", "lost-sign"),
        ("Open the file.", "Ouvrez le fichier " + "de la page " * 5, "loop"),
        ("Open the file.", "Ouvrez le fichier" + "." * 30, "loop"),
        (
            "Acute renal failure by necrosis.",
            "Insuffisance rénale en cas d'insuffisance rénale en cas de nécrose.",
            "loop",
        ),
        ("Reactions of fatty acids", "Réactions des acides et al., et al., et al.", "loop"),
        ("Free", "TÉU, TPMD, TM, TMÉU, TACI, TC, TCR :", "invented-text"),
        ("No.", "No. 2000/108 (I)", "invented-text"),
        ("Cart", "ZXQ, PLMK, TRWN", "invented-text"),
        ("Windows", "- - - -", "invented-text"),
        ("I...", "J'ai l'honneur de vous faire tenir ci-joint.", "invented-text"),
        ("The government has announced a plan for the coming year.", "Le gouvernement.", "too-short"),
        ("Open it. Read it. Close it.", "Ouvrez-le donc. Lisez-le bien.", "lost-sentences"),
        ("Cancers of the mouth: a case report", "Cancers of the mouth: a case report", "untranslated"),
        ("Florid dysplasia of the jaw and its care", "Florid dysplasie of the jaw and its care", "untranslated"),
        ("Working With Older Branches", "Working With Older Branches", "untranslated"),
        ("Woude syndrome: a familial case report", "Woude syndrome: a familial case report", "untranslated"),
        ("Shipping address", "Shipping address", "untranslated"),
        ("Account Settings", "Account Settings", "untranslated"),
        ("He said: let us take our journey now.", "Il a dit : « Let us take our journey now ».", "untranslated"),
        ('"We will never go back," he said.', '"We will never go back", dit-il.', "untranslated"),
        (
            "A revision of the guide, which many people had asked for during the year, came out in May.",
            "A revision of the guide, que beaucoup avaient demandée pendant l'année, est sortie en mai.",
            "untranslated",
        ),
    ],
)
def test_faulty_translations_are_seen(source, output, code):
    assert code in codes(source, output)


@pytest.mark.parametrize(
    ("languages", "source", "translation"),
    [
        (("de", "en"), "Die Ergebnisse der neuen Studie", "The results of the new study"),
        (("ru", "en"), "Результаты нового исследования", "The results of the new study"),
        (("zh", "en"), "这项新研究的结果很好", "The results of the new study are good"),
        (("en", "ja"), "The results of the new study", "新しい研究の結果"),
        (("eu", "es"), "Ikerketa berriaren emaitzak onak dira", "Los resultados del nuevo estudio son buenos"),
    ],
)
def test_a_copy_is_seen_in_any_script_with_or_without_a_dictionary(languages, source, translation):
    assert codes(source, source, languages) == ["untranslated"] and codes(source, translation, languages) == []


@pytest.mark.parametrize("seed", range(20))
def test_a_number_may_change_its_signs_but_no_digit(seed):
    rng = random.Random(seed)
    whole, fraction = rng.randrange(1, 10 ** rng.randint(1, 8)), str(rng.randrange(1, 10))
    source, french = f"It weighs {whole:,}.{fraction} kg.", f"{whole:,}".replace(",", rng.choice(" \u00a0"))
    assert codes(source, f"Il pèse {french},{fraction} kg.") == []
    for wrong in (f"{whole + 1},{fraction}", f"{whole}{fraction}", f"{whole}0,{fraction}"):
        assert "lost-number" in codes(source, f"Il pèse {wrong} kg.")


def test_a_model_that_rewrites_one_language_may_copy():
    line = "This sentence needs no correction at all."
    assert list(untranslated(line, line, ("en", "fr"))) and not list(untranslated(line, line, ("en", "en")))


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("name", ["docs-enfr", "diabla", "games-enfr", "novels-enfr"])
def test_references_seldom_have_findings(name):
    folder = SHARED / "data" / name
    pairs = list(zip(*((folder / f"valid.{side}").read_text().splitlines() for side in ("en", "fr")), strict=True))
    assert sum(bool(set(codes(*pair)) - {"lost-sentences"}) for pair in pairs) < len(pairs) / 200
