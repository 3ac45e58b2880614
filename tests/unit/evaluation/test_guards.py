"""The signs that a translation needs a second look."""

import pytest

from fairseq_docnmt.evaluation.guards import untranslated
from support.scripted import translate_line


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
