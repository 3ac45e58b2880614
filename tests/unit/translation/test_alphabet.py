"""Which characters a model can read."""

import pytest

from fairseq_docnmt import Translator
from fairseq_docnmt.translation.alphabet import Alphabet
from support.harness import ROOT


@pytest.mark.parametrize("name", ["joint", "fconv"])
def test_no_character_of_the_training_text_is_called_unreadable(name):
    """These models have seen no digit, and the alphabet tries each character between two."""
    source = Translator.load(ROOT / f"tests/stored/version1/{name}.pt").ensemble.languages.source
    text = (ROOT / "tests/stored/version1/data/raw/valid.en").read_text()
    assert "." in text and not Alphabet(source).unknown(text) + Alphabet(source).spelled_in_bytes(text)
