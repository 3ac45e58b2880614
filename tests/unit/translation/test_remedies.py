"""Each kind of fault, with a scripted decoder: it is mended, or the source is kept and a finding says so."""

import random
import re

import pytest

from support.documents import accented
from support.scripted import ScriptedDecoder, through, translate_line

TITLE, FRENCH = "Cancers of the mouth in older women", "Cancers de la bouche chez les femmes âgées"


def reviewed(source, script, **options):
    (result,) = ScriptedDecoder(script).review([source], **options)
    return result.translation, [finding.code for finding in result.findings]


@pytest.mark.parametrize("copy", [TITLE, "Cancers of the mouth in femmes âgées"])
def test_a_copy_is_searched_again_and_no_neighbour_in_its_beam_slips_through(copy):
    assert reviewed(TITLE, lambda _: [copy, "Cancers of bouche, the women", FRENCH]) == (FRENCH, [])
    assert reviewed(TITLE, lambda _: copy) == (copy, ["untranslated"])


def test_bans_hold_only_for_the_opening_unless_the_model_falls_back_into_copying():
    source, opening = f"{TITLE} who have never had any teeth", f"{FRENCH} qui jamais ne reçurent"
    copies = [source, f"{opening} de prothèse never had any teeth"]
    assert reviewed(source, lambda _: [source, f"{opening} any", f"{opening} rien"]) == (f"{opening} any", [])
    assert reviewed(source, lambda _: [*copies, f"{opening} rien"]) == (f"{opening} rien", [])


def test_names_code_and_quotations_are_never_forbidden():
    kept = ["Smith", "Wesson", "make_all", '"let', "it", 'be"']
    source = 'The song "let it be" was written with make_all by Smith Wesson in the north'
    translation = 'La chanson "let it be" fut écrite avec make_all par Smith Wesson au nord'
    decoder = ScriptedDecoder(lambda _: [source, translation])
    assert decoder.review([source])[0].translation == translation
    (retry,) = decoder.calls[1]
    runs = [decoder.target.decode([*run, 0]).split() for run in retry.limits.forbidden]
    assert ["was"] in runs and not any(set(run) <= set(kept) for run in runs)


def test_a_title_is_retried_in_sentence_case_with_its_names():
    answers = {"Working with older Debian releases": "Travailler avec d'anciennes versions de Debian"}
    assert reviewed("Working With Older Debian Releases", lambda text: answers.get(text, text))[1] == []


@pytest.mark.parametrize(("log_prob", "translation"), [(-0.3, "Dark Hat"), (-3.0, "Chapeau sombre")])
def test_a_short_copy_is_a_name_if_the_model_is_sure_of_it(log_prob, translation):
    def scorer(sources, prefixes):
        return [[log_prob] * len(prefixes)] * len(sources)

    assert reviewed("Dark Hat", lambda _: ["Dark Hat", "Chapeau sombre"], word_scorer=scorer) == (translation, [])


def test_a_label_that_makes_the_model_invent_is_put_to_it_as_a_sentence():
    junk = ["TÉU, TPMD, TM, TMÉU, TACI, TC, TCR :", "En fr."]
    assert reviewed("Free", lambda text: "gratuit." if text == "free." else junk) == ("Gratuit", [])
    text, (warning,) = translate_line("Free", lambda _: junk)
    assert text == "Free" and "the source is kept" in warning


def test_a_loop_gives_way_to_any_candidate_without_it():
    source, loop, sound = "Put away the lie now.", "Rejetez " + "la fausse idée " * 9, "Rejetez le mensonge."
    assert reviewed(source, lambda _: [loop, sound]) == (sound, [])
    assert reviewed(source, lambda _: loop)[0] == source


@pytest.mark.parametrize("seed", range(20))
def test_no_number_is_lost_or_changed_whatever_the_model_does(seed):
    rng = random.Random(seed)
    numbers = [str(rng.randrange(100, 10**6)) + rng.choice(["", ".25"]) for _ in range(3)]
    source = "We found {} cells, then {} more, and at last {} of them.".format(*numbers)

    def careless(text):
        return re.sub(r"\d+", lambda found: rng.choice([found[0]] * 3 + ["", found[0] + "1"]), accented(text))

    text, found = reviewed(source, careless)
    assert all(re.search(rf"(?<!\d){number}(?!\d)", text) for number in numbers)
    assert (text == source) == ("lost-number" in found)


def test_a_number_that_the_model_cannot_copy_goes_by_a_simple_one():
    assert reviewed("It holds 876.6 mg.", lambda text: accented(text).replace("876", "886")) == (
        "It họlds 876.6 mg.",
        [],
    )


def test_a_speakers_tag_stays_with_the_words_unless_the_model_then_drops_one():
    source, whole = "Who lighted the fire? asked Pencroft.", "Qui a allumé le feu ? demanda Pencroft."
    assert reviewed(source, {source: whole}.get, splits=True) == (whole, [])
    answers = {source: "Qui a allumé le feu ?", "Who lighted the fire?": "Qui a allumé le feu ?"}
    found = reviewed(source, lambda text: answers.get(text, "demanda Pencroft."), splits=True)
    assert found == (whole, ["in-pieces"])
    answers = {"hello?": "bonjour ?", "are you there?": "tu es là ?"}
    assert reviewed("hello? are you there?", answers.get, splits=True) == ("bonjour ? tu es là ?", [])


def test_halves_join_as_one_sentence():
    source = "When the rain has ended at last, we will walk the 12 miles home."
    answers = {"When the rain has ended at last,": "Quand la pluie aura fini."}
    answers["we will walk the 12 miles home."] = "Nous ferons les 12 milles à pied."
    text, found = reviewed(source, lambda text: answers.get(text, "Quand la pluie aura fini, nous rentrerons."))
    assert (text, found) == ("Quand la pluie aura fini, nous ferons les 12 milles à pied.", ["in-pieces"])


@pytest.mark.parametrize("options", [{"bare": True}, {"guards": False}])
@pytest.mark.parametrize("output", [TITLE, "Rien", "mot " * 40])
def test_the_model_alone_is_never_retried_or_overruled(options, output):
    decoder = ScriptedDecoder(lambda _: [output.strip(), FRENCH])
    (result,) = decoder.review([TITLE], **options)
    assert (result.translation, len(decoder.calls)) == (output.strip(), 1)
    assert bool(result.findings) == ("bare" in options)


@pytest.mark.parametrize("seed", range(10))
def test_typesetting_does_not_change_what_the_model_reads(seed):
    rng, source = random.Random(seed), "The first office is well-known."
    typeset = "".join(letter + rng.choice(["", "", "\u00ad", "\u200b", "\u2060", "\u200e"]) for letter in source[:-1])
    decoder = ScriptedDecoder(accented)
    decoder.review([f"{typeset}.", source.replace("ffi", "ﬃ").replace("fi", "ﬁ").replace("-", "\u2011")])
    assert decoder.asked == [[source, source]]


def test_a_kept_source_keeps_its_bytes(tmp_path):
    (path := tmp_path / "a.html").write_text("<p>The <b>gov&shy;ern&shy;ment</b> has 12 plans</p>")
    assert through(path, lambda _: "Le gouvernement a des projets") == path.read_text()
