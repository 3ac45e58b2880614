"""Time this plugin against stock fairseq, transformers and CTranslate2. docs/speed.md gives the method and results."""

import argparse
import json
import os
import platform
import sys
import time
import traceback
from importlib.util import find_spec
from pathlib import Path

import commands
import counts
import decoding
import stand_ins
import torch
import training
from setting import Setting

from fairseq_docnmt.evaluation.tables import Table
from fairseq_docnmt.modules.products import processor

JOBS = {
    "transformer": decoding.transformer,
    "ensemble": decoding.ensemble,
    "training": training.transformer,
    "fconv": decoding.fconv,
    "fconv-training": training.fconv,
    "generate": commands.generate,
    "public": decoding.public,
    "window": commands.window,
    "start-up": commands.start_up,
    "lora": training.lora,
    "prepare": commands.prepare,
    "scaling": commands.scaling,
    "operations": counts.operations,
    "padding": counts.padding,
}
NEEDS = {"public": "transformers", "window": "transformers", "start-up": "transformers", "lora": "peft"}
NOT_TIMED = ("operations", "padding")


def parse() -> dict:
    parser = argparse.ArgumentParser(description=__doc__)
    timed = [job for job in JOBS if job not in NOT_TIMED]
    parser.add_argument(
        "jobs", nargs="*", default=timed, help=f"any of {', '.join(JOBS)} (default: all that are timed)"
    )
    parser.add_argument("--corpus", type=Path, help="a folder with {train,valid,test}.{en,fr}")
    parser.add_argument("--transformer", type=Path, help="a folder with model.pt, dict.*.txt and spm.model")
    parser.add_argument("--fconv", type=Path, help="a folder with model.pt, dict.*.txt and bpecodes")
    parser.add_argument("--public", help="the name or folder of a T5 that translates English to French")
    parser.add_argument("--mono", type=Path, help="the prefix of monolingual English documents")
    parser.add_argument("--dialogue", type=Path, help="a prefix with ids, for the window (default: the test set)")
    parser.add_argument("--random", action="store_true", help="random text and weights stand in for those not given")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--batch-sizes", type=int, nargs="+", help="to try; peak memory is compared at the first")
    parser.add_argument(
        "--without",
        nargs="+",
        default=[],
        metavar="SIDE",
        help="sides to leave out; the first that is left counts as stock",
    )
    parser.add_argument("--every", type=int, default=1, help="decode only each Nth test sentence, or dialogue")
    parser.add_argument("--max-len", type=int, default=200, help="the most tokens of an output")
    parser.add_argument("--updates", type=int, default=12, help="to time; a GPU first warms up for as many")
    parser.add_argument("--size", choices=["tiny", "small", "base"], default="small", help="of the model to train")
    parser.add_argument("--vocab-size", type=int, default=8000, help="of the subword models that are learned")
    parser.add_argument("--floor", action="store_true", help="with --threads 1, compare training with floor.py")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no job after this long")
    options = vars(parser.parse_args())
    if unknown := set(options["jobs"]) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()}")
    if not (options["corpus"] or options["random"]):
        parser.error("give --corpus, or --random")
    return options


def main() -> None:
    options, start = parse(), time.monotonic()
    jobs, is_random, seconds = (options.pop(key) for key in ("jobs", "random", "seconds"))
    setting, failures = Setting(**options), []
    lacking = {job: NEEDS[job] for job in jobs if job in NEEDS and not find_spec(NEEDS[job])}
    if is_random:
        stand_ins.fill_in(setting, needs_public=bool(NEEDS.keys() & jobs - lacking.keys()))
    machine = f"{processor().get('cpu_name', platform.machine())}, {setting.threads} threads"
    with open(setting.work / "tables.md", "w", encoding="utf-8") as page:

        def show(text: str) -> None:
            for stream in (sys.stdout, page):
                print(text, file=stream, flush=True)

        machine = torch.cuda.get_device_name() if setting.device == "cuda" else machine
        show(f"{machine}; torch {torch.__version__}; medians of {setting.repeats}")
        for job in jobs:
            if job in lacking or time.monotonic() - start > seconds:
                show(f"\n{job}: not run, for lack of {lacking.get(job, 'time')}")
                continue
            try:
                rows = JOBS[job](setting)
            except (Exception, SystemExit) as failure:  # The other jobs still run, since time on a GPU is short.
                failures.append(f"{job}: {failure if isinstance(failure, SystemExit) else traceback.format_exc()}")
                show(f"\n{job}: failed")
                continue
            (setting.work / f"{job}.json").write_text(json.dumps(rows, indent=2))
            show(f"\n{job}\n\n{Table(list(rows[0]), [list(row.values()) for row in rows]).render('markdown')}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
