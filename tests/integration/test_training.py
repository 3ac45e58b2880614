"""The faults of stock fairseq-train that the task cures."""

import importlib
import shutil
import sys

import fairseq
import pytest
import torch
from fairseq.tasks import TASK_REGISTRY

from fairseq_docnmt import UserError, fairseq_fixes
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.tasks import registration
from support.harness import (
    Process,
    assert_same_weights,
    generate,
    lines_of,
    prepare,
    refused,
    run,
    train,
    train_command,
    validations,
    weights,
    write_lines,
)

JOINT = "joint_skip_thought_transformer_tiny"


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("stop", ["--max-epoch 2", "--max-update 9"])
def test_a_resumed_run_equals_an_unbroken_one(small_data, tmp_path, stop):
    flags = "--dropout 0.1 --max-tokens 400 --max-epoch 3"
    unbroken = train(small_data, tmp_path / "a", JOINT, flags)
    assert 1 < Checkpoint(train(small_data, tmp_path / "b", JOINT, f"{flags} {stop}")).lineage[-1]["epochs"] < 3
    assert_same_weights(unbroken, train(small_data, tmp_path / "b", JOINT, flags))


@pytest.mark.slow
def test_two_processes_equal_one_with_update_freq_2_and_resume(small_data, tmp_path):
    flags = "--optimizer sgd --lr 0.5 --max-tokens 400"
    alone = train(small_data, tmp_path / "one", JOINT, f"{flags} --update-freq 2 --max-update 7")
    for updates in (4, 7):
        together = (
            f"{flags} --max-update {updates} --distributed-backend gloo --ddp-backend legacy_ddp --distributed-world-size 2 "
            f"--distributed-no-spawn --distributed-init-method file://{tmp_path}/meet{updates} --distributed-rank"
        )
        ranks = [Process(train_command(small_data, tmp_path / "two", JOINT, f"{together} {rank}")) for rank in (0, 1)]
        for result in [rank.wait() for rank in ranks]:
            assert result.code == 0, result.err
    assert_same_weights(alone, tmp_path / "two/checkpoint_last.pt", tolerance=1e-5)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("flags", ["--max-update 3", "--patience 2 --lr 1e-12 --max-epoch 9"])
def test_a_finished_run_does_not_train_on(small_data, tmp_path, flags):
    updates = Checkpoint(train(small_data, tmp_path, flags=flags)).updates
    assert Checkpoint(train(small_data, tmp_path, flags=flags)).updates == updates


def test_patience_counts_across_a_resume(small_data, tmp_path):
    for epochs in (2, 9):
        train(small_data, tmp_path, flags=f"--patience 2 --lr 1e-12 --max-epoch {epochs}")
    assert [validation["epoch"] for validation in validations(tmp_path)] == [1, 2, 3]


@pytest.mark.parametrize("rate", ["30", "1e30"])
def test_divergence_is_an_error(small_data, tmp_path, rate):
    refused(
        train_command(small_data, tmp_path, flags=f"--lr {rate} --warmup-updates 1 --max-epoch 3"), "diverged", "--lr"
    )
    assert not (tmp_path / "checkpoint_best.pt").exists()


@pytest.mark.slow
def test_bleu_as_the_best_metric_keeps_the_highest(data, tmp_path):
    bleu = '--eval-bleu --eval-bleu-args \'{"beam": 1, "max_len_b": 15}\' --best-checkpoint-metric bleu'
    for updates in (40, 80):  # The second call loads numpy's BLEU statistics.
        train(data, tmp_path, flags=f"{bleu} --save-interval-updates 20 --max-update {updates}")
    scores = [validation["bleu"] for validation in validations(tmp_path)]
    assert torch.load(tmp_path / "checkpoint_best.pt")["extra_state"]["val_loss"] == max(scores) > min(scores)


def test_no_sentence_is_lost_to_batching(small_corpus, data, sentence_model, tmp_path):
    for language in ("en", "fr"):
        lines = lines_of(small_corpus / f"train.{language}")
        write_lines(tmp_path / f"train.{language}", lines[:5])
        write_lines(tmp_path / f"valid.{language}", [*lines[:2], " ".join(lines[:20])])
        write_lines(tmp_path / f"test.{language}", lines[:30])
    folder = prepare(tmp_path, tmp_path / "data", f"--like {data}")
    log = run(train_command(folder, tmp_path / "run", flags="--max-epoch 1 --max-tokens 100 --log-format simple")).out
    assert "bsz 5 |" in log and "bsz 1.5 |" in log  # The long dev sentence has a batch of its own.
    assert len(generate(folder, sentence_model, "--batch-size 8")) == 30


def test_stock_and_our_task_read_each_others_folders(small_corpus, small_data, tmp_path):
    flags = "--max-update 3 --required-batch-size-multiple 1"
    stock = train(
        small_data, tmp_path / "stock", flags=f"{flags} --criterion label_smoothed_cross_entropy", task="translation"
    )
    assert_same_weights(
        stock, train(small_data, tmp_path / "ours", flags=f"{flags} --criterion label_smoothed_cross_entropy"), 1e-5
    )
    prefixes = " ".join(f"--{split}pref {small_corpus}/{split}" for split in ("train", "valid", "test"))
    run(f"fairseq-preprocess -s en -t fr {prefixes} --destdir {tmp_path}/binary")
    model = train(tmp_path / "binary", tmp_path / "run", flags=flags)
    assert generate(tmp_path / "binary", model, "--max-len-b 3", kind="S") == lines_of(small_corpus / "test.en")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    "arch", ["lstm --encoder-embed-dim 16 --decoder-embed-dim 16 --decoder-out-embed-dim 16", "fconv_iwslt_de_en"]
)
def test_other_fairseq_architectures_train_and_decode(small_data, small_corpus, tmp_path, arch):
    model = train(small_data, tmp_path, arch, "--max-update 2")
    translated = run(f"docnmt translate {model} -i {small_corpus}/test.en --max-len 4 --beam 2 --bare").out
    assert translated.split("\n")[:-1] == generate(small_data, model, "--max-len-b 4 --beam 2")


def test_a_stock_parent_needs_its_dictionaries_only_once(small_data, tmp_path):
    parent = train(small_data, tmp_path / "parent", flags="--max-update 2", task="translation")
    refused(train_command(small_data, tmp_path / "child", JOINT, f"--init-from {parent}"), parent, "--init-dicts")
    flags = f"--init-from {parent} --init-dicts {small_data} --lr 1e-30 --max-update"
    child = weights(train(small_data, tmp_path / "child", JOINT, f"{flags} 1"))
    torch.testing.assert_close(
        {name: child[name] for name in weights(parent)}, dict(weights(parent)), rtol=0, atol=1e-20
    )
    shutil.rmtree(parent.parent)
    assert Checkpoint(train(small_data, tmp_path / "child", JOINT, f"{flags} 2")).updates == 2


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--encoder-attention-heads 2", ["--encoder-attention-heads is 4 there and 2 here"]),
        ("--share-decoder-input-output-embed", ["--share-decoder-input-output-embed"]),
        ("--decoder-layers 1", ["--decoder-layers"]),
        ("--encoder-embed-dim 32", ["--encoder-embed-dim"]),
        ("-s fr -t en", ["en-fr", "fr-en"]),
        ("--arch fconv_iwslt_de_en", ["shares nothing"]),
    ],
)
def test_a_wrong_parent_is_refused_by_name(small_data, sentence_model, tmp_path, flags, words):
    refused(train_command(small_data, tmp_path, flags=f"--init-from {sentence_model} {flags}"), sentence_model, *words)


def test_a_save_dir_of_another_model_or_vocabulary_is_refused(small_data, small_corpus, tmp_path):
    last = train(small_data, tmp_path / "run", flags="--max-update 1")
    refused(train_command(small_data, tmp_path / "run", JOINT), "another model", "--save-dir")
    other = prepare(small_corpus, tmp_path / "other")
    refused(train_command(other, tmp_path / "run"), "different en dictionaries")
    refused(train_command(other, tmp_path / "new", flags=f"--finetune-from-model {last}"), "--init-from")


def test_the_task_turns_cudnn_attention_off(small_data, tmp_path):
    def watch():
        torch.backends.cuda.enable_cudnn_sdp(True)
        torch.nn.modules.module.register_module_forward_hook(
            lambda *_: print("cudnn", torch.backends.cuda.cudnn_sdp_enabled())
        )

    log = run(train_command(small_data, tmp_path, flags="--max-update 1"), before=watch).out
    assert "cudnn False" in log and "cudnn True" not in log


def test_an_old_fairseq_and_a_name_that_is_taken_are_refused(monkeypatch):
    monkeypatch.setitem(TASK_REGISTRY, "document_translation", TASK_REGISTRY["translation"])
    with pytest.raises(UserError, match="already registered document_translation"):
        importlib.reload(registration)
    monkeypatch.setattr(fairseq, "__version__", "0.12.2")
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    with pytest.raises(UserError, match="fairseq-fixed"):
        fairseq_fixes.install.__wrapped__()


def test_a_checkpoint_of_fairseq_0_12_2_loads(sentence_model, small_data, tmp_path):
    state = torch.load(sentence_model)
    for name in ("in_proj_weight", "out_proj_bias", "fc1_weight", "fc2_bias"):
        state["model"][f"encoder.layers.0.{name}"] = torch.zeros(1)
    torch.save(state, tmp_path / "old.pt")
    assert generate(small_data, tmp_path / "old.pt") == generate(small_data, sentence_model)
