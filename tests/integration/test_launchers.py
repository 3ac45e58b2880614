"""Under torchrun, Slurm and hydra, a job trains what its command says."""

import json
import os
import socket
from argparse import Namespace

import pytest
import torch

from fairseq_docnmt import user_dir
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.commands.launch import join_torchrun
from support.harness import (
    Process,
    assert_same_weights,
    refused,
    run,
    slow,
    train,
    train_command,
    write_lines,
)
from support.samples import JOINT


def torchrun_variables(rank, port=29500, local_rank=0):
    variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": 2, "RANK": rank}
    return {name: str(value) for name, value in {**variables, "LOCAL_RANK": local_rank}.items()}


def setting(variables):
    return lambda: os.environ.update(variables)


def test_nodes_of_one_process_each_train_together_under_torchrun(small_data, tmp_path):
    flags = "--optimizer sgd --lr 0.5 --max-tokens 400 --max-update 2"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = train_command(small_data, tmp_path / "two", flags=flags)
    nodes = [Process(command, before=setting(torchrun_variables(rank, port))) for rank in (0, 1)]
    for result in [node.wait() for node in nodes]:
        assert result.code == 0, result.err
    alone = train(small_data, tmp_path / "one", flags=f"{flags} --update-freq 2")
    assert_same_weights(alone, tmp_path / "two/checkpoint_last.pt", tolerance=1e-5)


@pytest.mark.parametrize(("gpus", "local_rank", "device"), [(1, 0, 0), (4, 2, 2), (1, 3, 0)])
def test_under_torchrun_a_process_takes_its_rank_and_its_own_gpu(gpus, local_rank, device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(os, "environ", torchrun_variables(1, local_rank=local_rank))
    args = Namespace(distributed_init_method=None, pipeline_model_parallel=False, cpu=False, distributed_backend="nccl")
    join_torchrun(args, [])
    assert (args.distributed_world_size, args.distributed_rank, args.device_id) == (2, 1, device)
    assert args.distributed_no_spawn and args.distributed_backend == "nccl"


def test_a_launch_that_would_start_no_process_or_leave_each_alone_is_refused(small_data, tmp_path):
    command = train_command(small_data, tmp_path, flags="--max-update 1")
    refused(f"{command} --distributed-world-size 3", "--distributed-no-spawn")
    refused(f"{command} --distributed-init-method file://{tmp_path}/meeting", "--distributed-no-spawn")
    refused(command, "--distributed-world-size 4", before=setting({"SLURM_STEP_NUM_TASKS": "4"}))


def hydra_command(data, folder, model, **task):
    config = {
        "common": {"user_dir": str(user_dir()), "cpu": True},
        "task": {"_name": "document_translation", "data": str(data), **task},
        "model": model,
        "criterion": {"_name": "multi_decoder_cross_entropy"},
        "optimizer": {"_name": "adam"},
        "lr_scheduler": {"_name": "inverse_sqrt", "warmup_updates": 30},
        "optimization": {"max_update": 2, "lr": [5e-3]},
        "dataset": {"max_tokens": 500, "num_workers": 0},
        "checkpoint": {"save_dir": str(folder)},
        "hydra": {"run": {"dir": str(folder / "hydra")}},
    }
    write_lines(folder / "mine.yaml", ["# @package _global_", json.dumps(config)])
    return f"fairseq-hydra_train --config-dir {folder} --config-name mine"


@pytest.mark.parametrize(
    ("arch", "keys", "flags"),
    [
        (JOINT, {"decoder": {"layers": 1}, "context_sides": "prev"}, "--decoder-layers 1 --context-sides prev"),
        slow("sentence_transformer_tiny", {"encoder_embed_dim": 32}, "--encoder-embed-dim 32"),
        slow("transformer_tiny", {"encoder": {"layers": 1}}, "--encoder-layers 1"),
        slow("fconv_chained_tiny", {}, ""),
    ],
)
def test_hydra_trains_the_model_of_the_same_flags(arch, keys, flags, small_data, tmp_path):
    command = hydra_command(small_data, tmp_path, {"_name": arch, "dropout": 0.0, **keys})
    run(command)
    assert_same_weights(
        tmp_path / "checkpoint_last.pt", train(small_data, tmp_path / "flags", arch, f"{flags} --max-update 2")
    )


@pytest.mark.slow
def test_under_hydra_a_plain_name_takes_its_parents_sizes_and_the_run_is_one_run(small_data, sentence_model, tmp_path):
    command = hydra_command(small_data, tmp_path, {"_name": "sentence_transformer"}, init_from=str(sentence_model))
    for _ in range(2):
        run(command)
    flags = f"--init-from {sentence_model} --max-update 3 --dropout 0.1"
    refused(f"{command} optimization.clip_norm=0.5", "--clip-norm")
    run(f"{command} optimization.max_update=3")
    assert_same_weights(
        tmp_path / "checkpoint_last.pt", train(small_data, tmp_path / "flags", "sentence_transformer", flags)
    )
    assert Checkpoint(tmp_path / "checkpoint_last.pt").build_model().encoder.embed_tokens.embedding_dim == 64


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "task", "variables", "words"),
    [
        ({"encoder": {"layer": 1}}, {}, {}, "Did you mean encoder_layers?"),
        ({"context_sides": "left"}, {}, {}, "one of prev, next, both"),
        ({}, {"load_alignments": True}, {}, "--load-alignments"),
        ({}, {}, torchrun_variables(1), "distributed_world_size=2"),
    ],
)
def test_under_hydra_what_would_be_ignored_is_refused(keys, task, variables, words, small_data, tmp_path):
    command = hydra_command(small_data, tmp_path, {"_name": JOINT, **keys}, **task)
    refused(command, words, before=setting(variables))
