"""Each faster way gives the stock way's answer. On a CPU, --cuda-graphs runs everything but the recording itself."""

from dataclasses import replace

import pytest
import sacrebleu
import torch

from fairseq_docnmt import Translator
from support.harness import (
    assert_same_weights,
    documents_of,
    generate,
    lines_of,
    refused,
    train,
    train_command,
    validations,
    weights,
)
from support.models import random_document

JOINT = "joint_skip_thought_transformer_tiny"


@pytest.mark.slow
def test_the_loss_curve_is_stock_fairseqs(small_data, tmp_path):
    flags = "--max-update 12 --label-smoothing 0.1 --weight-decay 0.01 --adam-eps 1e-5 --required-batch-size-multiple 1 --max-tokens 3000"
    stock = "--arch transformer --criterion label_smoothed_cross_entropy --encoder-normalize-before --decoder-normalize-before"
    sizes = "--encoder-embed-dim 64 --encoder-ffn-embed-dim 128 --encoder-layers 2 --decoder-layers 2 --encoder-attention-heads 4"
    expected = train(
        small_data, tmp_path / "stock", flags=f"{flags} {stock} {sizes} --decoder-attention-heads 4", task="translation"
    )
    for name, path in (("packed", ""), ("fused", "--training-path stock --fused-adam")):
        assert_same_weights(expected, train(small_data, tmp_path / name, flags=f"{flags} {path}"), tolerance=2e-4)


@pytest.mark.quick_cases(1)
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
