"""A part that a fast path does not list sends the model to fairseq's own code, and never goes missing."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from fairseq_docnmt import UserError
from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.exchange.to_fairseq import stock_architecture
from fairseq_docnmt.models.document_model import can_train_packed
from fairseq_docnmt.search.reference_scores import target_log_probs
from support.architectures import assert_same, generator_of, lively
from support.models import languages_of, random_document, task_of


class Doubled(nn.Linear):
    def forward(self, rows):
        return 2 * super().forward(rows)


def output_bias(model):
    model.decoder.output_projection.bias = nn.Parameter(torch.randn(30))


def wrapped_linear(model):
    model.decoder.layers[0].fc2 = nn.Sequential(model.decoder.layers[0].fc2, nn.Tanh())


def linear_subclass(model):
    model.encoder.layers[1].fc1.__class__ = Doubled


def hook(model):
    model.encoder.layers[0].register_forward_hook(lambda module, inputs, output: output * output.abs())


def other_scaling(model):
    for layer in model.decoder.layers:
        layer.encoder_attn.scaling, layer.encoder_attn.skip_embed_dim_check = 1.0, True


def hook_on_a_convolution(model):
    model.decoder.fc2.register_forward_hook(lambda module, inputs, output: -output)


CHANGES = [("sentence", change) for change in (output_bias, wrapped_linear, linear_subclass, hook, other_scaling)]


@pytest.mark.parametrize(("name", "change"), [*CHANGES, ("fconv", hook_on_a_convolution)])
def test_the_default_path_gives_the_scores_of_fairseqs_own(name, change):
    model, examples = lively(name), random_document(4)
    before = target_log_probs([model], examples)
    change(model)
    for example, scores, earlier in zip(examples, target_log_probs([model], examples), before, strict=True):
        batch = model.batch_format.collate([example])
        own = model.get_normalized_probs(model(**batch["net_input"]), log_probs=True)
        torch.testing.assert_close(scores, own.gather(2, batch["target"][:, :, None]).flatten(), atol=1e-4, rtol=0)
        assert not torch.allclose(scores, earlier, atol=1e-3)
    generator, sources = generator_of([model]), [replace(example, target=None) for example in examples]
    assert_same(generator.decode(sources), generator.decode_like_fairseq(sources))


@pytest.mark.parametrize(("name", "change"), [*CHANGES, ("fconv", hook_on_a_convolution)])
def test_training_gives_the_gradients_of_fairseqs_own(name, change):
    model, criterion, gradients = lively(name).train(), MultiDecoderCrossEntropy(task_of(languages_of()), 0.1), []
    change(model)
    default = can_train_packed(model)
    for model.trains_packed in (False, default):
        model.zero_grad()
        criterion(model, model.batch_format.collate(random_document(4)))[0].backward()
        gradients.append({name: parameter.grad.clone() for name, parameter in model.named_parameters()})
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=2e-4)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (output_bias, "decoder.output_projection.bias"),
        (wrapped_linear, "decoder.layers.0.fc2, a Sequential"),
        (linear_subclass, "encoder.layers.1.fc1, a Doubled"),
        (hook, "a hook on encoder.layers.0"),
        (other_scaling, "decoder.layers.0.encoder_attn"),
    ],
)
def test_export_names_the_part_that_it_would_leave_out(change, named):
    model = lively("sentence")
    assert stock_architecture("model.pt", model) == "transformer"
    change(model)
    with pytest.raises(UserError, match=named):
        stock_architecture("model.pt", model)
