"""Running one `fairseq-train` command, and showing how far it is."""

import ctypes
import json
import logging
import shlex
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.process import return_freed_memory

logger = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
_SECONDS_BETWEEN_LINES = 60
_LOSSES_AVERAGED = 20
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {postfix}"


def as_command(arguments: Sequence[str]) -> str:
    """Return the stage as a line that can be pasted into a shell."""
    return shlex.join(["fairseq-train", *arguments])


def run_stage(arguments: Sequence[str], log_path: Path, seconds_trained: float) -> None:
    """Train in a process of its own, whose whole output is added to the log. A resumed run has trained already."""
    command = [sys.executable, "-u", "-m", "fairseq_cli.train", *arguments]
    return_freed_memory()
    last_lines: deque[str] = deque(maxlen=1)
    with (
        open(log_path, "a", encoding="utf-8", buffering=1) as log,
        _Progress(arguments, seconds_trained) as progress,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            preexec_fn=_end_with_parent,
        ) as training,
    ):
        try:
            for line in training.stdout or ():
                log.write(line)
                progress.read(line)
                last_lines.extend(filter(None, [line.strip()]))
        except BaseException:
            training.kill()
            raise
    if training.returncode < 0:
        name = signal.Signals(-training.returncode).name
        raise UserError(f"Training was ended by {name}, perhaps for lack of memory. Run the command again to go on.")
    if training.returncode:
        raise UserError(f"Training failed, as {log_path} shows in full: {''.join(last_lines)}")


def _end_with_parent() -> None:
    """A training that outlived a killed command would keep its folder locked, and the command could not resume."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class _Progress:
    """A bar on a terminal, and a line a minute anywhere else."""

    def __init__(self, arguments: Sequence[str], seconds_trained: float) -> None:
        self._updates, hours = (float(arguments[arguments.index(f) + 1]) for f in ("--max-update", "--stop-time-hours"))
        self._seconds = hours * 3600
        self._losses: deque[float] = deque(maxlen=_LOSSES_AVERAGED)
        self._bar = tqdm(desc="training", total=1, bar_format=_BAR, leave=False, disable=None)
        self._last_line = time.monotonic()
        self._started = self._last_line - seconds_trained

    def __enter__(self) -> "_Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def read(self, line: str) -> None:
        _, found, record = line.partition(" | train_inner | ")
        if not found:
            return
        facts = json.loads(record)
        updates, seconds = float(facts["num_updates"]), time.monotonic() - self._started
        share = min(1.0, max(updates / self._updates, seconds / self._seconds))
        minutes_left = seconds * (1 - share) / share / 60
        self._losses.append(float(facts["nll_loss"]))
        state = f"update {updates:,.0f}, loss {fmean(self._losses):.2f}, about {minutes_left:.0f} min left"
        self._bar.set_postfix_str(state, refresh=False)
        self._bar.update(share - self._bar.n)
        if self._bar.disable and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            logger.info(f"training: {share:.0%}, {state}")
            self._last_line = time.monotonic()
