"""A negation that only one side has."""

import pytest

from fairseq_docnmt.evaluation.negation import changes_negation


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("If it is None", "S'il n'est pas None", True),
        ("It doesn’t work", "Cela fonctionne", True),
        ("Do not stop, and never look back", "Hör nicht auf und schau zurück", True),
        ("It is open", "它没有打开", True),
        ("It cannot work", "Cela ne peut fonctionner", False),
        ("There is no file", "Il n'y a pas de fichier", False),
        ("It is only a note", "Ce n'est qu'une note", False),
    ],
)
def test_only_a_sure_negation_without_a_possible_counterpart_counts(source, translation, expected):
    assert changes_negation(source, translation) == changes_negation(translation, source) == expected
