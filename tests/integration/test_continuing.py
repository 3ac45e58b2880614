"""Step two of joint training goes on with step one's run, on the batches that a baseline gets."""

import pytest
import torch

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from support.harness import assert_same_weights, refused, run, slow, train, train_command, weights
from support.samples import JOINT

SILENT_NEIGHBOURS = "--prev-weight 0 --next-weight 0"
PLATEAU = "--lr-scheduler reduce_lr_on_plateau --lr-threshold 0.9 --warmup-updates 0"


def by_sentences(data, folder, arch="sentence_transformer_tiny", flags=""):
    run(train_command(data, folder, arch, flags).replace("--max-tokens 500", "--batch-size 48"))
    return folder / "checkpoint_last.pt"


@pytest.mark.parametrize(
    ("flags", "first_step"),
    [
        ("", "--max-update 7"),
        slow("--lr-scheduler polynomial_decay --warmup-updates 2 --total-num-update 20", "--max-epoch 1"),
        slow(PLATEAU, "--max-epoch 2"),
        slow("--optimizer nag --update-freq 2", "--max-update 4"),
    ],
)
def test_with_no_weight_on_the_neighbours_both_steps_are_the_baselines_run(flags, first_step, small_data, tmp_path):
    baseline = by_sentences(small_data, tmp_path / "baseline", flags=f"{flags} --max-update 18")
    first = by_sentences(small_data, tmp_path / "first", JOINT, f"{flags} {SILENT_NEIGHBOURS} {first_step}")
    second = f"{flags} --init-from {first} --keep-optimizer"
    by_sentences(small_data, tmp_path / "second", flags=f"{second} --max-update 15")
    resumed = by_sentences(small_data, tmp_path / "second", flags=f"{second} --max-update 18")
    assert Checkpoint(resumed).updates == 18
    assert_same_weights(baseline, resumed, tolerance=1e-4)


@pytest.mark.slow
def test_an_optimiser_of_one_flat_vector_is_cut_down_to_the_weights_that_stay(small_data, tmp_path):
    def flatten_on_the_cpu():
        torch.cuda.current_device = lambda: None

    flags = "--fp16 --fp16-init-scale 1 --warmup-updates 2"
    first = train(small_data, tmp_path / "first", JOINT, f"{flags} --max-update 3", before=flatten_on_the_cpu)
    # With these betas, an update leaves the moments almost as they were.
    flags += f" --init-from {first} --keep-optimizer --adam-betas '(0.99999, 0.99999)' --lr 1e-9 --max-update 4"
    second = train(small_data, tmp_path / "second", flags=flags, before=flatten_on_the_cpu)
    moments = []
    for checkpoint in map(Checkpoint, (first, second)):
        sizes = {name: value.numel() for name, value in checkpoint.build_model().named_parameters()}
        (state,) = checkpoint.state["last_optimizer_state"]["state"].values()
        moments.append(dict(zip(sizes, state["exp_avg"].split(list(sizes.values())), strict=True)))
    assert len(moments[1]) < len(moments[0])
    assert all(value.allclose(moments[0][name], atol=1e-5) for name, value in moments[1].items())


@pytest.mark.slow
def test_adapters_start_afresh_at_their_parents_count(small_data, sentence_model, tmp_path):
    first = train(small_data, tmp_path / "first", JOINT, f"--init-from {sentence_model} --lora-rank 2 --max-update 2")
    flags = f"--init-from {first} --lora-rank 2 --keep-optimizer --max-update 3"
    second = train(small_data, tmp_path / "second", flags=flags)
    assert Checkpoint(second).updates == 3 and weights(second)["decoder.layers.0.fc1.lora_up"].any()


@pytest.mark.parametrize(
    ("saved", "flags", "cause"),
    [
        ("", "--max-update 2", "nothing would be trained"),
        slow("", "--max-update 3 --init-parts embeddings", "one whole model"),
        slow("", "--max-update 3 --train-subset valid", "does not record training on"),
        slow("", "--max-update 3 --optimizer nag", "--optimizer"),
        slow("--no-save-optimizer-state", "--max-update 3", "holds no optimiser"),
    ],
)
def test_a_run_that_cannot_go_on_is_refused(saved, flags, cause, small_data, tmp_path):
    first = train(small_data, tmp_path / "first", JOINT, f"--max-update 2 {saved}")
    refused(
        train_command(small_data, tmp_path / "second", flags=f"--init-from {first} --keep-optimizer {flags}"), cause
    )
