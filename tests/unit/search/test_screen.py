"""The screened output layer lists the tokens that a full one would."""

import pytest
import torch

from fairseq_docnmt.search.pruned.screen import Screen


@pytest.mark.parametrize("types", [40, 1000, 8192, 70_001])
@pytest.mark.parametrize("sharpness", [1, 300])
@torch.no_grad()
def test_the_likeliest_tokens_are_listed_with_their_exact_logits(types, sharpness):
    torch.manual_seed(types)
    layer, features = torch.nn.Linear(64, types), sharpness * torch.randn(20, 64)
    features[0], features[1] = sharpness * 100 * layer.weight[[-1, 1]]  # The last token, and one that is never written.
    screen, exact = Screen(layer, types), layer(features)
    listed = screen(features, torch.zeros(20, 1, dtype=torch.long), torch.tensor([1]), 10).likeliest
    best = exact[:, 2:].topk(4).indices + 2
    assert best[:, :, None].eq(listed[:, None]).any(2).all()
    assert listed.gt(1).all() and all(len(set(row)) == 10 for row in listed.tolist())
    torch.testing.assert_close(
        screen.logits(features, listed, listed > 1), exact.gather(1, listed), atol=1e-3, rtol=1e-4
    )
