"""Cutting a sentence that is too long for a model."""

from hypothesis import given, strategies as st

from fairseq_docnmt.text.halving import halve_to_fit


@given(st.text("ab ,.。", max_size=200).filter(str.strip), st.integers(1, 30))
def test_splitting_loses_nothing_and_every_piece_fits(text, limit):
    pieces = [text[slice(*span)] for span in halve_to_fit(text, 0, len(text), lambda piece: len(piece) <= limit)]
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "") and all(
        0 < len(piece) <= limit for piece in pieces
    )
