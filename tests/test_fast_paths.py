"""Each faster way gives the stock way's answer. On a CPU, --cuda-graphs runs everything but the recording itself."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
import torch
from fairseq.modules import FairseqDropout
from harness import (
    assert_same_weights,
    documents_of,
    generate,
    lines_of,
    refused,
    slow,
    train,
    train_command,
    validations,
    weights,
)
from models import languages_of, random_document, task_of
from test_search import MODELS, PREDICTORS, assert_same, generator_of, lively

from fairseq_docnmt import Translator
from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.models.document_model import can_train_packed
from fairseq_docnmt.modules.packing import dropout
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.steppers import StockStepper
from fairseq_docnmt.training.graphed_steps import GraphedSteps

PACKED = [name for name in {**MODELS, **PREDICTORS} if name != "beyond the fast path"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
JOINT = "joint_skip_thought_transformer_tiny"


@pytest.mark.parametrize("name", MODELS)
def test_every_architecture_takes_the_fast_path(name):
    generator = generator_of([lively(name)])
    assert isinstance(generator.scorers.eager(Batch(random_document(2)), 5).members[0].stepper, StockStepper) == (
        name == "beyond the fast path"
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", PACKED)
def test_packed_and_graphed_gradients_are_those_of_fairseqs_layers(name, device):
    from fairseq.utils import apply_to_sample

    model, criterion = lively(name).to(device).train(), MultiDecoderCrossEntropy(task_of(languages_of()), 0.1)
    assert can_train_packed(model)
    graphed = GraphedSteps(model, criterion, criterion)

    def eager(sample):
        loss, _, logged = criterion(model, sample)
        loss.backward()
        return logged

    for seed in (0, 1):  # The second batch reuses the first one's graph.
        examples = random_document(5, seed=seed)
        examples = examples if model.spec.translates else [replace(example, target=None) for example in examples]
        sample = apply_to_sample(lambda tensor: tensor.to(device), model.batch_format.collate(examples))
        results = []
        for model.trains_packed, step in (
            (False, eager),
            (True, eager),
            (True, lambda sample: graphed(sample, False)[2]),
        ):
            model.zero_grad()
            results.append(
                (step(sample), {name: p.grad.clone() for name, p in model.named_parameters() if p.requires_grad})
            )
        for result in results[1:]:
            torch.testing.assert_close(result, results[0], atol=2e-4, rtol=2e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["sentence", "attention with output", "fconv"])
def test_graphed_and_eager_decoding_agree_with_the_cpu(name, device):
    examples, limits = random_document(7, 12), {"max_len_a": 8, "max_len_b": 2, "min_len": 20}
    expected = generator_of([lively(name, 12)], 12, **limits).decode(examples)
    for cuda_graphs in (False, True):
        assert_same(
            generator_of([lively(name, 12).to(device)], 12, cuda_graphs=cuda_graphs, **limits).decode(examples),
            expected,
        )


def test_the_loss_curve_is_stock_fairseqs(small_data, tmp_path):
    flags = "--max-update 12 --label-smoothing 0.1 --weight-decay 0.01 --adam-eps 1e-5 --required-batch-size-multiple 1 --max-tokens 3000"
    stock = "--arch transformer --criterion label_smoothed_cross_entropy --encoder-normalize-before --decoder-normalize-before"
    sizes = "--encoder-embed-dim 64 --encoder-ffn-embed-dim 128 --encoder-layers 2 --decoder-layers 2 --encoder-attention-heads 4"
    expected = train(
        small_data, tmp_path / "stock", flags=f"{flags} {stock} {sizes} --decoder-attention-heads 4", task="translation"
    )
    for name, path in (("packed", ""), ("fused", "--training-path stock --fused-adam")):
        assert_same_weights(expected, train(small_data, tmp_path / name, flags=f"{flags} {path}"), tolerance=2e-4)


@pytest.mark.parametrize("arch", ["sentence_transformer_tiny", "fconv_chained_tiny"])
def test_each_training_path_gives_the_same_weights(arch, small_data, tmp_path):
    """Graphs have batches of their own, so an update here is a whole epoch."""
    flags = "--max-update 2 --update-freq 1000 --adam-eps 1e-5 --max-tokens 1500 --disable-validation"
    paths = {"stock": "--training-path stock", "packed": "", "graphed": "--cuda-graphs"}
    stock, *others = (train(small_data, tmp_path / name, arch, f"{flags} {path}") for name, path in paths.items())
    for other in others:
        assert_same_weights(stock, other, tolerance=2e-4)


def test_bfloat16_training_stays_close_and_keeps_float32_weights(small_data, tmp_path):
    for name, flags in (("full", ""), ("half", "--autocast-bf16")):
        path = train(small_data, tmp_path / name, JOINT, f"--max-update 4 --max-tokens 200 {flags}")
    full, half = (validations(tmp_path / name)[-1]["loss"] for name in ("full", "half"))
    assert half == pytest.approx(full, rel=0.01)
    assert {value.dtype for value in weights(path).values()} == {torch.float32}
    assert not torch.equal(
        *(weights(tmp_path / name / path.name)["decoder.layers.0.fc1.weight"] for name in ("full", "half"))
    )
    refused(train_command(small_data, tmp_path / "x", flags="--cuda-graphs --fp16"), "--autocast-bf16")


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


@pytest.mark.parametrize("options", [{"int8": True, "cpu": True}, {"dtype": "bfloat16"}, {"dtype": "float16"}])
def test_lower_precision_translates_as_well(options, corpus, sentence_model):
    documents = [
        [line for line in document if not line.startswith("It")] for document in documents_of(corpus / "test")[:10]
    ]
    full, low = (Translator.load(sentence_model, beam=2, **settings) for settings in ({}, options))
    assert sacrebleu.corpus_bleu(sum(low.translate(documents), []), [sum(full.translate(documents), [])]).score > 99
    example = replace(random_document(1)[0], target=None)
    assert full.search.decode([example])[0][0]["score"] != low.search.decode([example])[0][0]["score"]


def test_options_that_we_lack_go_to_fairseqs_generator(small_data, small_corpus, sentence_model):
    expected = generate(small_data, sentence_model)
    assert generate(small_data, sentence_model, "--stock-generator") == expected
    assert generate(small_data, sentence_model, "--sampling --sampling-topk 1 --beam 1") == generate(
        small_data, sentence_model, "--beam 1"
    )
    assert len(generate(small_data, sentence_model, "--print-alignment", kind="A")) == len(expected)
    forced = generate(small_data, sentence_model, "--prefix-size 1")
    assert [line.split()[0] for line in forced] == [line.split()[0] for line in lines_of(small_corpus / "test.fr")]


@pytest.mark.parametrize(("seed", "max_tokens"), [(0, 4096), (1, 1000), (2, 250)])
def test_graphed_batches_keep_every_sentence_within_the_limit_in_few_shapes(seed, max_tokens):
    rng, model = np.random.default_rng(seed), lively("sentence")
    sizes = rng.gamma(3, 8, 6000).astype(int).clip(1, 200)
    sides = [SimpleNamespace(sizes=sizes + rng.integers(0, 3, len(sizes))) for _ in range(2)]
    documents = SimpleNamespace(neighbour_counts=lambda trust_unmarked: (np.zeros_like(sizes),) * 2)
    split = SimpleNamespace(source=sides[0], target=sides[1], documents=documents)
    dataset = DocumentDataset(split, model.batch_format, is_training=True)
    dataset.rounds_lengths = True
    batches = dataset.batch_by_size(dataset.ordered_indices(), max_tokens)
    assert sorted(np.concatenate(batches)) == list(range(len(sizes)))
    shape_of = GraphedSteps(model, None, None, max_tokens).shape_of
    shapes = [
        shape_of({"nsentences": len(rows), "sides": [torch.empty(len(rows), side.sizes[rows].max()) for side in sides]})
        for rows in batches
    ]
    places = np.prod(shapes, axis=1)
    assert places.max() <= max_tokens and len(set(shapes)) <= 26
    assert 2 * places.sum() <= 1.25 * sum(side.sizes.sum() for side in sides)
