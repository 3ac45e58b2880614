"""Time this plugin against stock fairseq and CTranslate2. docs/speed.md gives the method and the results."""

import argparse
import json
import os
import platform
from pathlib import Path

import commands
import decoding
import torch
from setting import Setting

from fairseq_docnmt.evaluation.tables import Table

JOBS = {
    "transformer": decoding.transformer,
    "fconv": decoding.fconv,
    "ensemble": decoding.ensemble,
    "generate": commands.generate,
    "training": commands.training,
    "prepare": commands.prepare,
    "scaling": commands.scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"any of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--corpus", type=Path, required=True, help="a folder with {train,valid,test}.{en,fr}")
    parser.add_argument("--transformer", type=Path, help="a folder with model.pt, dict.*.txt and spm.model")
    parser.add_argument("--fconv", type=Path, help="a folder with model.pt, dict.*.txt and bpecodes")
    parser.add_argument("--mono", type=Path, help="the prefix of monolingual English documents")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--batch-sizes", type=int, nargs="+", help="to try; peak memory is compared at the first")
    parser.add_argument("--every", type=int, default=1, help="decode only each Nth test sentence")
    parser.add_argument("--updates", type=int, default=12, help="to time on a CPU; a GPU times its second epoch")
    parser.add_argument("--size", choices=["tiny", "small", "base"], default="small", help="of the model to train")
    parser.add_argument("--vocab-size", type=int, default=8000, help="of the subword models that are learned")
    options = vars(parser.parse_args())
    jobs, setting = options.pop("jobs"), Setting(**options)
    machine = (
        torch.cuda.get_device_name() if setting.device == "cuda" else f"{platform.machine()}, {setting.threads} threads"
    )
    print(f"{machine}; torch {torch.__version__}; medians of {setting.repeats}")
    for job in jobs:
        rows = JOBS[job](setting)
        (setting.work / f"{job}.json").write_text(json.dumps(rows, indent=2))
        print(f"\n{job}\n\n{Table(list(rows[0]), [list(row.values()) for row in rows]).render('markdown')}", flush=True)
