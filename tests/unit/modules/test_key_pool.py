"""Attention over a pool of slots, against torch's own over each row's history."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from fairseq_docnmt.modules.key_pool import KeyPool

HEADS, WIDTH = 2, 4


@pytest.mark.parametrize("seed", range(5))
def test_rows_read_their_own_past_as_they_join_split_and_end(seed):
    torch.manual_seed(seed)
    rng, pool, pasts, most_in_use = np.random.default_rng(seed), KeyPool(1, HEADS, WIDTH, 3), [], 0
    for step in range(40):
        if step % 4 == 0:
            new, is_read = 9 * torch.randn(2, 3, HEADS, 5, WIDTH), torch.rand(3, 5) < 0.6
            pool.add_rows([tuple(new)], is_read)
            pasts += [new[:, row][:, :, is_read[row]] for row in range(3)]
        queries, *latest = 9 * torch.randn(3, len(pasts), HEADS, WIDTH)
        pool.write(0, pool.extend(), *latest)
        pasts = [torch.cat([past, torch.stack(latest)[:, row, :, None]], 2) for row, past in enumerate(pasts)]
        distances = [torch.arange(1 - past.size(2), 1) for past in pasts]
        assert torch.equal(pool.distances(), torch.cat(distances))
        found = pool.reading(pool.distances().float().expand(HEADS, -1)).attend(queries, *pool.layers[0], 0.5)
        for row, past in enumerate(pasts):
            expected = F.scaled_dot_product_attention(queries[row, :, None], *past, distances[row].float()[None])
            torch.testing.assert_close(found[row], expected[:, 0], atol=1e-3, rtol=1e-3)
        most_in_use = max(most_in_use, sum(past.size(2) for past in pasts))
        parents = rng.integers(len(pasts), size=rng.integers(1, 5))
        pool.follow(parents)
        pasts = [pasts[parent] for parent in parents]
    assert pool.capacity <= 1.5 * most_in_use + 15
