"""Skipping a ReLU's zeros changes no result."""

import platform

import pytest
import torch

from fairseq_docnmt.modules import projections
from fairseq_docnmt.modules.sparse_products import sparse_linear, sparse_linear_in_bytes
from support.architectures import assert_same, generator_of, lively
from support.models import random_document

ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 takes this kernel")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("make", "error"), [(sparse_linear, 1e-6), pytest.param(sparse_linear_in_bytes, 0.02, marks=ON_X86)]
)
def test_a_row_is_right_and_does_not_depend_on_its_batch(make, error, seed):
    torch.manual_seed(seed)
    layer, rows = torch.nn.Linear(70, 100 * seed + 5, bias=seed % 2), (torch.randn(30, 70) - 1.5).relu()
    rows[0], rows[7], rows[8], rows[-1] = 0, 0, -1000, 0
    project, exact = make(layer.weight, layer.bias), layer(rows)
    assert ((project(rows) - exact).norm(dim=1) <= error * exact.norm(dim=1)).all()
    assert torch.equal(project(rows), torch.cat([project(row[None]) for row in rows]))


def test_a_number_that_has_overflowed_is_not_taken_for_a_zero():
    found = sparse_linear(torch.ones(3, 2))(torch.tensor([[torch.nan, 0], [0, 1]]))
    assert found.isnan().tolist() == [[True] * 3, [False] * 3]


@pytest.mark.parametrize("name", ["sentence", "joint"])
@pytest.mark.parametrize("is_sparse", [True, False])
def test_a_search_skips_zeros_where_there_are_many_and_finds_what_fairseq_does(name, is_sparse, monkeypatch):
    made = []
    monkeypatch.setattr(projections, "sparse_linear", lambda *layer: made.append(1) or sparse_linear(*layer))
    monkeypatch.setattr(projections, "_WORTH_PREPARING", 10)
    model = lively(name)
    for weight_name, weight in model.named_parameters():
        if is_sparse and weight_name.endswith("fc1.bias"):
            weight.data[len(weight) // 8 :] = -100
    generator, examples = generator_of([model]), [example.alone() for example in random_document(3)]
    assert_same(generator.decode(examples), generator.decode_like_fairseq(examples))
    assert bool(made) == is_sparse
