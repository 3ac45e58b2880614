"""Which commands prune, and what translating costs before its first line."""

import os
import shutil
import subprocess
import sys

import pytest
import sacrebleu
import torch

from fairseq_docnmt import Translator, UserError
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.mapped_weights import release_pages
from support.harness import ROOT, documents_of, generate, refused, run, train, train_command

STORED = ROOT / "tests/stored/version1"


@pytest.mark.parametrize(
    ("options", "prunes"),
    [
        *(({}, True), ({"int8": True}, True), ({"bare": True, "prune": 1}, True)),
        *(({"prune": 0}, False), ({"bare": True}, False), ({"nbest": 2}, False), ({"stock_generator": True}, False)),
        *(({"dtype": "bfloat16"}, False), ({"cuda_graphs": True}, False), ({"dtype": "bfloat16", "prune": 1}, True)),
    ],
)
def test_only_the_usual_translation_is_pruned_by_default(options, prunes):
    assert Translator.load(STORED / "joint.pt", cpu=True, **options).search.prunes == prunes


def test_a_trained_model_translates_as_well_when_pruned(corpus, sentence_model):
    documents = documents_of(corpus / "test")[:10]
    exact, pruned = (sum(Translator.load(sentence_model, prune=prune).translate(documents), []) for prune in (0, None))
    assert sacrebleu.corpus_bleu(pruned, [exact]).score > 98


def test_both_commands_take_the_flag(small_data, small_corpus, sentence_model, tmp_path):
    greedy = generate(small_data, sentence_model, "--beam 1")
    assert generate(small_data, sentence_model, "--prune 0.000001") == greedy
    printed = run(f"docnmt translate {sentence_model} -i {small_corpus}/test.en --bare --prune 0.000001").out
    assert printed.splitlines() == greedy
    for prune, counts in (("0", {3}), ("0.000001", {1})):
        command = f"docnmt translate {sentence_model} -i {small_corpus}/test.en --json --nbest 3 --prune {prune}"
        assert {line.count('"score"') - 1 for line in run(command).out.splitlines()} == counts
    refused(f"docnmt translate {sentence_model} -i {small_corpus}/test.en --prune 1 --stock-generator", "--prune")
    refused(train_command(small_data, tmp_path / "run", flags="--prune 1"), "--prune")


@pytest.mark.parametrize("name", ["joint", "fconv"])
def test_shared_weights_are_those_that_loading_would_copy(name):
    checkpoint = Checkpoint(STORED / f"{name}.pt")
    copied, shared = checkpoint.build_model(), checkpoint.build_model(shares_weights=True)
    torch.testing.assert_close(shared.state_dict(), copied.state_dict(), atol=0, rtol=0)
    stored = {weight.data_ptr() for weight in checkpoint.weights.values()}
    assert {each.data_ptr() in stored for each in shared.parameters()} == {True}
    assert {each.data_ptr() in stored for each in copied.parameters()} == {False}
    assert len(list(shared.parameters())) == len(list(copied.parameters()))


def test_giving_pages_back_changes_no_weight_whenever_it_was_changed():
    checkpoint = Checkpoint(STORED / "joint.pt")
    name = "decoder.layers.0.fc1.weight"
    checkpoint.weights[name] = checkpoint.weights[name] + 1
    model = checkpoint.build_model(shares_weights=True)
    with torch.no_grad():
        max(model.parameters(), key=torch.numel).add_(1)
    before = [each.clone() for each in model.parameters()]
    assert {hasattr(each, "mapped_at") for each in model.parameters()} == {True, False}
    for weight in model.parameters():
        release_pages(weight)
    torch.testing.assert_close(list(model.parameters()), before, atol=0, rtol=0)


@pytest.mark.parametrize("change", ["rename over", "delete", "overwrite", "truncate"])
def test_a_checkpoint_that_changes_under_a_translator_is_harmless_or_an_error(change, tmp_path):
    path = shutil.copy2(STORED / "joint.pt", tmp_path / "model.pt")
    translator = Translator.load(path, cpu=True)
    expected = translator.translate([["A hat."]])
    if change == "rename over":
        os.replace(shutil.copy(STORED / "fconv.pt", tmp_path / "new.pt"), path)
    elif change == "delete":
        path.unlink()
    else:
        path.write_bytes((STORED / "fconv.pt").read_bytes() if change == "overwrite" else b"")
        with pytest.raises(UserError, match="overwritten"):
            translator.translate([["A hat."]])
        return
    assert translator.translate([["A hat."]]) == expected


def translate_afresh(*arguments):
    """Return the output, and the modules that were imported."""
    script = "import sys; from fairseq_docnmt.cli.main import main; code = main(); print(*sys.modules); sys.exit(code)"
    command = [sys.executable, "-c", script, "translate", *map(str, arguments)]
    result = subprocess.run(command, input="A hat.\n", capture_output=True, text=True)
    assert result.returncode == 0 and "Warning" not in result.stderr, result.stderr
    line, modules = result.stdout.splitlines()
    return line, set(modules.split())


@pytest.mark.parametrize("name", ["joint", "fconv"])
def test_the_command_imports_neither_training_nor_speech_nor_scipy(name):
    line, modules = translate_afresh(STORED / f"{name}.pt")
    assert [[line]] == Translator.load(STORED / f"{name}.pt").translate([["A hat."]])
    assert "fairseq.models.transformer" in modules
    assert not modules & {"fairseq.tasks", "fairseq.criterions", "fairseq.models.wav2vec", "scipy", "sklearn"}


def test_an_architecture_that_the_command_left_out_is_imported_when_a_checkpoint_has_it(tmp_path):
    sizes = "--encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 16 --encoder-ffn-embed-dim 16"
    heads = "--encoder-attention-heads 2 --decoder-attention-heads 2"
    flags = f"--max-update 1 --disable-validation --criterion cross_entropy --no-epoch-checkpoints {sizes} {heads}"
    path = train(STORED / "data", tmp_path, "bart_base", flags, task="translation")
    _, modules = translate_afresh(path, "--data", STORED / "data", "--bare", "--no-guards", "--max-len", 3)
    assert "fairseq.models.bart.model" in modules
