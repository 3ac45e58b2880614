"""Every processor's choice of matrix product gives the same numbers, and 8 bits stay close to them."""

import platform

import pytest
import torch

from fairseq_docnmt import Translator, UserError
from fairseq_docnmt.modules import products, projections, quantised
from support.architectures import assert_gradients_agree, assert_same, generator_of, lively
from support.harness import ROOT
from support.models import random_document

HAS_ONEDNN = platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()
PROCESSORS = {
    "Intel": {"cpu_name": "Intel Xeon", "avx512_f": True},
    "AMD with AVX-512": {"cpu_name": "AMD EPYC", "avx512_f": True},
    "AMD without AVX-512": {"cpu_name": "AMD EPYC", "avx2": True},
    "unknown": {},
}


def random_layer(seed, rows=37, width=64, outputs=200):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator) for shape in ((rows, width), (outputs, width), (outputs,))]


def onednn_calls(processor, monkeypatch):
    calls, onednn = [], products._onednn
    monkeypatch.setattr(products, "processor", lambda: PROCESSORS[processor])
    monkeypatch.setattr(products, "_onednn", lambda *args, **named: calls.append(1) or onednn(*args, **named))
    return calls


@pytest.mark.parametrize("name", ["sentence", "t5, window", "fconv"])
@pytest.mark.parametrize("processor", PROCESSORS)
def test_each_processor_trains_and_decodes_as_fairseq_does(processor, name, monkeypatch):
    calls = onednn_calls(processor, monkeypatch)
    monkeypatch.setattr(products, "_NARROW", 1)  # These models are tiny.
    monkeypatch.setattr(projections, "_WORTH_PREPARING", 0)
    assert_gradients_agree(name, "cpu")
    generator, examples = generator_of([lively(name)]), [example.alone() for example in random_document(3)]
    assert_same(generator.decode(examples), generator.decode_like_fairseq(examples))
    assert bool(calls) == (processor == "AMD with AVX-512" and HAS_ONEDNN)


@pytest.mark.parametrize(
    ("shape", "is_wide"),
    [((300, 256, 512), True), ((300, 128, 2000), False), ((300, 512, 128), False), ((40, 512, 512), False)],
)
def test_training_compiles_kernels_only_for_wide_products(shape, is_wide, monkeypatch):
    calls = onednn_calls("AMD with AVX-512", monkeypatch)
    rows, weight, bias = inputs = [value.requires_grad_() for value in random_layer(0, *shape)]
    found, exact = products.linear(rows, weight, bias), rows @ weight.T + bias
    gradients = [torch.autograd.grad(output, inputs, exact.detach().cos()) for output in (found, exact)]
    with torch.no_grad():
        total = torch.ones_like(exact)
        products.add_product(total, rows, weight.T)
        results = [found, total - 1 + bias, products.product(rows, weight, bias), *gradients[0]]
    torch.testing.assert_close(results, [exact, exact, exact, *gradients[1]], atol=1e-3, rtol=1e-4)
    assert len(calls) == (5 if is_wide and HAS_ONEDNN else 0)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors scale a whole batch")
@pytest.mark.parametrize("seed", range(3))
def test_a_row_in_8_bits_is_close_and_does_not_depend_on_its_batch(seed):
    rows, weight, bias = random_layer(seed)
    rows[0], rows[1], rows[2], weight[0] = 1000 * rows[0], 0, 1, 1  # The last two would overflow 16 bits.
    project, exact = quantised.quantised_linear(weight, bias), rows @ weight.T + bias
    assert ((project(rows) - exact).norm(dim=1) <= 0.03 * exact.norm(dim=1)).all()
    assert project(rows)[2, 0].item() == pytest.approx(exact[2, 0].item(), rel=1e-3)
    assert torch.equal(project(rows), torch.cat([project(row[None]) for row in rows]))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86's kernels")
def test_the_kernel_for_processors_without_vnni_is_as_close_and_as_independent(monkeypatch):
    monkeypatch.setattr(quantised, "processor", dict)
    monkeypatch.delattr(quantised, "_onednn")
    rows, weight, bias = random_layer(0)
    project, exact = quantised.quantised_linear(weight, bias.requires_grad_()), rows @ weight.T + bias
    assert ((project(rows) - exact).norm(dim=1) <= 0.03 * exact.norm(dim=1)).all()
    assert torch.equal(project(rows), torch.cat([project(row[None]) for row in rows]))


@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_wide_weight_that_is_laid_out_once_serves_any_number_of_rows(processor, monkeypatch):
    onednn_calls(processor, monkeypatch)
    rows, weight, bias = random_layer(0, 700, 512, 520)
    project = products.fixed_linear(weight, bias)
    for count in (1, 2, 5, 17, 255, 256, 257, 700):
        torch.testing.assert_close(project(rows[:count]), rows[:count] @ weight.T + bias, atol=1e-3, rtol=1e-4)


@pytest.mark.skipif(not HAS_ONEDNN, reason="these are x86's kernels")
@pytest.mark.parametrize(
    ("stored", "scale", "fits"),
    [
        (torch.float16, 1, True),
        (torch.bfloat16, 1, True),
        (torch.float32, 1, False),
        (torch.bfloat16, 2.0**16, False),
        (torch.bfloat16, 2.0**-20, False),
    ],
)
def test_a_weight_is_kept_in_16_bits_only_if_that_loses_nothing(stored, scale, fits, monkeypatch):
    onednn_calls("AMD without AVX-512", monkeypatch)
    rows, weight, bias = random_layer(0, outputs=600)
    weight, rows = weight.half().float(), 1e6 * rows  # A T5's features do not fit float16.
    weight[-1] = scale * torch.randn(weight.size(1), generator=torch.Generator().manual_seed(1)).to(stored).float()
    weight[512:-1] = weight[-1]
    assert products._fits_halves(weight) == fits
    exact = rows.double() @ weight.double().T + bias
    assert ((products.fixed_linear(weight, bias)(rows) - exact).norm(dim=0) < 1e-5 * exact.norm(dim=0)).all()


def test_the_layer_of_other_processors_is_close_too():
    rows, weight, bias = random_layer(0)
    exact = rows @ weight.T + bias
    assert (quantised._by_batch(weight, bias)(rows) - exact).norm() < 0.05 * exact.norm()


def test_an_output_layer_in_8_bits_bears_outliers():
    rows, weight, bias = random_layer(0)
    rows[:, 3] += 500
    weight[:, 3] = 2 + weight[:, 3] / 500
    exact = (rows @ weight.T + bias).log_softmax(1)
    plain, scaled = (
        (make(weight, bias)(rows).log_softmax(1) - exact).std(1).mean()
        for make in (quantised.quantised_linear, quantised.quantised_output_layer)
    )
    assert scaled < 0.2 and plain > 10 * scaled


def test_a_torch_without_the_private_operators_still_works(monkeypatch):
    for library in ("mkldnn", "onednn", "quantized"):
        monkeypatch.setattr(torch.ops, library, object(), raising=False)
    monkeypatch.setattr(products, "processor", lambda: PROCESSORS["AMD with AVX-512"])
    monkeypatch.setattr(products, "_has_onednn", products._has_onednn.__wrapped__)
    monkeypatch.setattr(products, "_NARROW", 1)
    rows, weight, _ = random_layer(0)
    for found in (products.product(rows, weight), products.linear(rows, weight), products.fixed_linear(weight)(rows)):
        torch.testing.assert_close(found, rows @ weight.T)
    with pytest.raises(UserError, match="--int8"):
        Translator.load(ROOT / "tests/stored/version1/joint.pt", int8=True).translate([["It is rare."]])
