"""Models that concatenate earlier sentences: their loss and their positions."""

import pytest
import torch

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from support.models import build, languages_of, random_document, sentence_loss, task_of


@pytest.mark.parametrize("packed", [False, True])
def test_the_loss_weights_earlier_output_and_predicts_target_neighbours(packed):
    network = build("joint_skip_thought_transformer_tiny", concat=(0, 1), context_sides="next", predict_target=True)
    network.trains_packed = packed
    examples = random_document(4)
    examples[2].hides_context = True
    criterion = MultiDecoderCrossEntropy(task_of(languages_of()), context_weight=0.25)
    loss, size, _ = criterion(network, network.batch_format.collate(examples))
    expected = 0
    for e in examples:
        prefix = [*e.target_before[-1][:-1], 30] if e.target_before and not e.hides_context else None
        logits = network.decoder(
            torch.tensor([[2, *(prefix or []), *e.target[:-1]]]),
            encoder_out=network.encoder(torch.tensor(e.source)[None]),
        )[0][0]
        losses = torch.nn.functional.cross_entropy(logits, torch.tensor([*(prefix or []), *e.target]), reduction="none")
        whole, context = losses.sum(), losses[: len(prefix or [])].sum()
        expected += (
            whole
            - 0.75 * context
            + 0.5 * sentence_loss(network.encoder, network.next_decoder, e.source, e.source_after, 0)
        )
        expected += 0.5 * sentence_loss(network.encoder, network.next_target_decoder, e.source, e.target_after, 0)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    assert size == sum(len(example.target) for example in examples)
    assert network.next_target_decoder.embed_tokens is network.decoder.embed_tokens


def test_the_current_sentence_keeps_its_positions_whatever_its_context():
    plain, network = build("sentence_transformer_tiny"), build("sentence_transformer_tiny", concat=(2, 2))
    for example in random_document(4):
        alone, within = (each.batch_format.collate([example])["net_input"] for each in (plain, network))
        for stack, key in (("encoder", "src_tokens"), ("decoder", "prev_output_tokens")):
            expected, found = (
                getattr(each, stack).embed_positions(batch[key])[0]
                for each, batch in ((plain, alone), (network, within))
            )
            torch.testing.assert_close(found[-len(expected) :], expected)
            assert len(found.unique(dim=0)) == len(found)
