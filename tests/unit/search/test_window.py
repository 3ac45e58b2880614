"""A context window's masks and mixing, on untrained models."""

from functools import partial

import pytest
import torch

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.search.reference_scores import target_log_probs
from fairseq_docnmt.search.window_mixing import MOST_GAIN, mix_window
from support.architectures import MARIAN, POST_NORM, T5, lively
from support.models import languages_of, random_document, task_of


def by_fairseqs_layers(model, example, window):
    """The current sentence's log-probabilities, with the mask written out and handed to fairseq's attention."""
    form = model.batch_format
    sources, targets = (
        [ids[:-1].tolist() for ids in [*before[len(before) - min(window, len(before)) :], current]]
        for before, current in ((example.source_before, example.source), (example.target_before, example.target))
    )
    of_source = [None] * len(form.source_start) + [n for n, ids in enumerate(sources) for _ in ids]
    of_source += [None] * len(form.source_end)
    of_target = [0] * (len(form.decoder_start) - 1) + [n for n, ids in enumerate(targets) for _ in ids]
    mask = torch.tensor(
        [[0 if key in (None, query) else -1e9 for key in of_source] for query in [*of_target, len(targets) - 1]]
    )
    for layer in model.decoder.layers:
        layer.encoder_attn.forward = partial(layer.encoder_attn.forward, attn_mask=mask)
    source = torch.tensor([[*form.source_start, *sum(sources, []), *form.source_end]])
    logits, _ = model.decoder(torch.tensor([[*form.decoder_start, *sum(targets, [])]]), model.encoder(source))
    for layer in model.decoder.layers:
        del layer.encoder_attn.forward
    return logits[0, -len(example.target) :].log_softmax(1)


@pytest.mark.parametrize("settings", [{}, {"parts": T5}, {**POST_NORM, "parts": MARIAN}, {"decoder_learned_pos": True}])
def test_scores_and_the_loss_are_those_of_fairseqs_layers_under_a_mask(settings):
    model, examples = lively("window", **settings), random_document(5)
    loss = 0
    for example, found in zip(examples, target_log_probs([model], examples), strict=True):
        wanted = range(len(example.target)), example.target
        within, alone = (by_fairseqs_layers(model, example, window).detach() for window in (2, 0))
        loss -= within[wanted].sum()
        torch.testing.assert_close(found, mix_window(within, alone)[wanted], atol=1e-4, rtol=0)
    sample = model.batch_format.collate(examples)
    found, tokens, _ = MultiDecoderCrossEntropy(task_of(languages_of()))(model, sample)
    assert found.item() == pytest.approx(loss.item(), rel=1e-5) and tokens == sum(len(e.target) for e in examples)


@pytest.mark.parametrize("seed", range(5))
def test_context_never_decides_the_end_and_moves_other_tokens_only_so_far(seed):
    within, alone = 6 * torch.randn(2, 40, 25, generator=torch.Generator().manual_seed(seed))
    within[::2, EOS] = 40  # As after the earlier output of an untrained model.
    found, own = mix_window(within.clone(), alone.clone()), alone.log_softmax(1)
    torch.testing.assert_close(found.exp().sum(1), torch.ones(40))
    torch.testing.assert_close(found[:, EOS], own[:, EOS])
    assert 1 < (found - own).abs().max() <= 2 * MOST_GAIN + 1e-4
    torch.testing.assert_close(mix_window(alone + 3, alone.clone()), own, atol=1e-4, rtol=0)
