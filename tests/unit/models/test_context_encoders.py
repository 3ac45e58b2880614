"""Pre-training and its encoders, against the equations and tables of Zhang et al. (2020)."""

from dataclasses import replace

import pytest
import torch

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from support.models import build, languages_of, neighbour, random_document, sentence_loss, task_of


def test_the_context_encoder_model_has_table_9s_parameters():
    with torch.device("meta"):
        assert sum(p.numel() for p in build("context_encoder_transformer", 30_000).parameters()) == 128_047_104


def test_the_encoder_input_is_equation_3():
    encoder, tokens = build("context_encoder_transformer_tiny").encoder, torch.tensor([[5, 6, 7, 2]])
    expected = 8 * encoder.embed_tokens(tokens) + encoder.embed_positions(tokens)
    expected += sum(
        part(tokens)["encoder_out"][0].transpose(0, 1) for part in (encoder.prev_encoder, encoder.next_encoder)
    )
    torch.testing.assert_close(encoder(tokens, return_all_hiddens=True)["encoder_states"][0].transpose(0, 1), expected)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("is_packed", [False, True])
def test_the_pre_training_loss_is_equation_2(shared, is_packed):
    model = build("skip_thought_transformer_tiny", share_context_encoder=shared).train()
    model.trains_packed = is_packed
    examples = [replace(example, target=None) for example in random_document(4)]
    loss, size, _ = MultiDecoderCrossEntropy(task_of(languages_of()), 0.1)(model, model.batch_format.collate(examples))
    expected = sum(
        sentence_loss(
            getattr(model.encoder, f"{side}_encoder"),
            getattr(model, f"{side}_decoder"),
            e.source,
            neighbour(e, side),
            0.1,
        )
        for side in ("prev", "next")
        for e in examples
    )
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    assert size == sum(len(example.source) for example in examples)
    assert (model.encoder.prev_encoder is model.encoder.next_encoder) == shared
