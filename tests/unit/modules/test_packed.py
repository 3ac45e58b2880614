"""The packed path computes what fairseq's layers do."""

import pytest
import torch
from fairseq.modules import FairseqDropout

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.modules.packing import dropout
from support.architectures import DEVICES, PACKED, assert_gradients_agree, lively
from support.harness import (
    slow,
)
from support.models import languages_of, random_document, task_of


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", PACKED)
def test_packed_and_graphed_gradients_are_those_of_fairseqs_layers(name, device):
    assert_gradients_agree(name, device)


@pytest.mark.parametrize("name", ["sentence", slow("attention"), slow("explicit")])
@pytest.mark.parametrize("kind", ["dropout", "attention_dropout", "activation_dropout"])
def test_each_dropout_disturbs_the_packed_path_as_much_as_fairseqs_layers(name, kind):
    model, criterion = lively(name, **{kind: 0.3}), MultiDecoderCrossEntropy(task_of(languages_of()))
    sample, spreads, means = model.batch_format.collate(random_document(3)), [], []
    with torch.no_grad():
        for model.trains_packed in (False, True):
            assert criterion(model.eval(), sample)[0] == criterion(model, sample)[0]
            losses = torch.stack([criterion(model.train(), sample)[0] for _ in range(60)])
            spreads.append(losses.std().item())
            means.append(losses.mean().item())
    assert spreads[1] == pytest.approx(spreads[0], rel=0.35) and spreads[0] > 0
    assert means[1] == pytest.approx(means[0], abs=0.7 * spreads[0])


@pytest.mark.parametrize(
    "name", ["sentence", "post-norm", "joint", "context encoder", "explicit", "attention", "fconv"]
)
def test_the_packed_path_drops_where_fairseqs_layers_do(name):
    """With a chance of 1, a site gives zeros on either path, so each can be compared exactly."""
    model, criterion = lively(name).train(), MultiDecoderCrossEntropy(task_of(languages_of()))
    sample = model.batch_format.collate(random_document(3))
    sites = {path: part for path, part in model.named_modules() if isinstance(part, FairseqDropout | torch.nn.Dropout)}
    for path, site in sites.items():
        if path.endswith(("attn.dropout_module", "attention.dropout_module")) or "neighbour_attention" in path:
            continue  # Fused attention refuses a chance of 1.
        site.p, losses = 1.0, []
        for model.trains_packed in (False, True):
            losses.append(criterion(model, sample)[0].item())
        site.p = 0.0
        assert losses[1] == pytest.approx(losses[0], rel=1e-4), path
        assert losses[0] != pytest.approx(criterion(model, sample)[0].item(), rel=1e-6), path


@pytest.mark.parametrize("probability", [0.1, 0.5])
def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean(probability):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(20_001, 4), probability, is_training=True)
    assert dropped.eq(0).float().mean(0).tolist() == pytest.approx([probability] * 4, abs=0.012)
    assert dropped.mean().item() == pytest.approx(1, abs=0.012)
