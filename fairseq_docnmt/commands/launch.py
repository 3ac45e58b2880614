"""How the processes of one job share its work, where fairseq would start none or leave each alone."""

import os
from argparse import Namespace
from collections.abc import Sequence

import torch
from fairseq.dataclass.configs import FairseqConfig

from fairseq_docnmt.commands.typed_flags import was_typed
from fairseq_docnmt.errors import UserError

_SET_BY_TORCHRUN = ("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK")


def join_torchrun(args: Namespace, typed: Sequence[str]) -> None:
    """fairseq reads torchrun's variables only on a node that has several GPUs."""
    if _torchrun_processes() == 1 or args.distributed_init_method not in (None, "env://"):
        return
    if args.pipeline_model_parallel:
        return
    args.distributed_init_method, args.distributed_no_spawn = "env://", True
    args.distributed_world_size, args.distributed_rank = _torchrun_processes(), int(os.environ["RANK"])
    gpus = 0 if args.cpu else torch.cuda.device_count()
    # A launcher may show each process only its own GPU.
    args.device_id = int(os.environ.get("LOCAL_RANK", args.distributed_rank)) % max(gpus, 1)
    if not gpus and not was_typed("--distributed-backend", typed):
        args.distributed_backend = "gloo"
    if not gpus and not was_typed("--ddp-backend", typed):
        args.ddp_backend = "legacy_ddp"


def check_launch(args: Namespace, typed: Sequence[str]) -> None:
    """fairseq starts one process for each GPU, and so none on a machine that has none."""
    is_distributed = args.distributed_world_size > 1 or args.distributed_init_method
    if is_distributed and not (args.distributed_no_spawn or args.tpu or torch.cuda.device_count()):
        raise UserError(
            "There is no GPU, so fairseq would start no process. Start one for each --distributed-rank yourself, "
            "with --distributed-no-spawn, or train with `torchrun --nproc-per-node N`."
        )
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    is_training = hasattr(args, "max_epoch")
    if is_training and tasks > 1 and not is_distributed and not was_typed("--distributed-world-size", typed):
        raise UserError(
            f"Slurm started {tasks} processes, and each would train alone. Add --distributed-world-size {tasks} and "
            "a --distributed-port, or --distributed-world-size 1 if they are separate runs."
        )


def require_joined() -> None:
    """fairseq-hydra-train loads the plugin only after it has chosen how to launch."""
    if (processes := _torchrun_processes()) > 1 and not torch.distributed.is_initialized():
        raise UserError(
            f"torchrun started {processes} processes, and each would train alone. Add "
            f"distributed_training.distributed_world_size={processes}."
        )


def shard_of(command: FairseqConfig, sentences: int) -> dict[str, int]:
    """Return the share that fairseq-generate is to decode. fairseq itself heeds only the distributed flags."""
    distributed = command.distributed_training
    shards, shard = command.dataset.num_shards, command.dataset.shard_id
    if distributed.distributed_world_size > 1:
        if shards > 1 or shard:
            raise UserError("--num-shards and --distributed-world-size each divide the split. Give one of them.")
        shards, shard = distributed.distributed_world_size, distributed.distributed_rank
    if not 0 <= shard < shards:
        raise UserError(f"There is no shard {shard} among {shards}. Give --num-shards, and count --shard-id from 0.")
    if shards > sentences:
        raise UserError(f"{sentences} sentences do not fill {shards} shards. Lower --num-shards.")
    return {"num_shards": shards, "shard_id": shard}


def _torchrun_processes() -> int:
    return int(os.environ["WORLD_SIZE"]) if all(name in os.environ for name in _SET_BY_TORCHRUN) else 1
