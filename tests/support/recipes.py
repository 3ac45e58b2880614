"""Runs a shell recipe whose commands are forks of this process, as `harness.run` makes them."""

import os
import select
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import sacrebleu

from support.harness import ROOT, Process, lines_of

_STAND_IN = """#!/usr/bin/env bash
call=$(mktemp -d -p "$CALLS")
printf '%s\\0' "$PWD" "${0##*/}" "$@" > "$call/argv"
if [ "${0##*/}" = python3 ]; then cat; fi > "$call/in"
mkfifo "$call/code"
echo "$call" > "$CALLS/queue"
read -r code < "$call/code"
cat "$call/out"
cat "$call/err" >&2
exit "$code"
"""


def run_shell(arguments, cwd=None, before=None, check=True, **variables):
    """Its output; or, with check=False, the errors of a script that must fail."""
    with tempfile.TemporaryDirectory() as calls:
        for name in ("docnmt", "fairseq-train", "fairseq-generate", "python3"):
            Path(calls, name).write_text(_STAND_IN)
            Path(calls, name).chmod(0o755)
        os.mkfifo(f"{calls}/queue")
        environment = {
            **os.environ,
            "CALLS": calls,
            "PATH": f"{calls}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "GPUS": "0",
        }
        environment |= {name: str(value) for name, value in variables.items()}
        with (
            open(f"{calls}/out", "w") as out,
            open(f"{calls}/err", "w") as err,
            open(f"{calls}/queue", "r+b", 0) as queue,
        ):
            shell = subprocess.Popen(
                arguments, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
            while shell.poll() is None:
                if select.select([queue], [], [], 0.05)[0]:
                    _serve(Path(queue.readline().decode().strip()), before)
        assert (shell.returncode == 0) == check, Path(calls, "err").read_text()[-3000:]
        return Path(calls, "out" if check else "err").read_text()


def run_recipe(name, **kwargs):
    return run_shell([ROOT / "examples" / name], **kwargs)


def bleu_of(output, reference):
    """As a table prints it, from sacreBLEU itself."""
    return f"{sacrebleu.corpus_bleu(lines_of(output), [lines_of(reference)]).score:.2f}"


def _serve(call, before):
    folder, *argv = (call / "argv").read_text().split("\0")[:-1]
    result = Process(
        shlex.join(argv), (call / "in").read_bytes(), before=lambda: (os.chdir(folder), before and before())
    ).wait()
    (call / "out").write_text(result.out)
    (call / "err").write_text(result.err)
    (call / "code").write_text(f"{result.code % 256}\n")
