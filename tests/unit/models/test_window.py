"""Which models take a context window."""

import pytest
import torch

from fairseq_docnmt import UserError
from fairseq_docnmt.models.window import set_window
from fairseq_docnmt.search.reference_scores import target_log_probs
from support.architectures import lively
from support.models import random_document
from support.windows import TYPES, make_easily_moved, with_synonyms, with_untrained_window


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("fconv", "fconv_chained_tiny is no Transformer"),
        ("concat", "concatenates"),
        ("explicit", "explicit_context_transformer_tiny reads its own context"),
        ("attention", "reads its own context"),
        ("beyond the fast path", "decoder.layers.0"),
    ],
)
def test_what_a_window_cannot_serve_is_refused_by_name(name, reason):
    model = lively(name)
    with pytest.raises(UserError, match=reason):
        set_window(model, 1)
    set_window(model, 0)
    assert model.batch_format == lively(name).batch_format


@pytest.mark.parametrize("name", ["joint", "context encoder"])
def test_zhangs_models_take_a_window(name, monkeypatch):
    make_easily_moved(monkeypatch)
    examples = random_document(12, TYPES)
    models = with_untrained_window(name), with_synonyms(name)
    within, alone = (target_log_probs([model], examples) for model in models)
    first, *later = (torch.allclose(*pair, atol=1e-3) for pair in zip(within, alone, strict=True))
    assert first and not all(later)
