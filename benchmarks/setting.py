"""What the jobs share: their inputs, and timing whole commands in turn."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from fairseq_docnmt import PrepareOptions, export_model, prepare


@dataclass
class Setting:
    corpus: Path
    transformer: Path | None
    fconv: Path | None
    mono: Path | None
    work: Path
    device: str
    threads: int
    repeats: int
    batch_sizes: list[int] | None
    every: int
    updates: int
    size: str
    vocab_size: int

    def __post_init__(self) -> None:
        self.work.mkdir(parents=True, exist_ok=True)

    @property
    def environment(self) -> dict[str, str]:
        hidden = {"CUDA_VISIBLE_DEVICES": ""} if self.device == "cpu" else {}
        return {**os.environ, "OMP_NUM_THREADS": str(self.threads), **hidden}

    def data(self, kind: str, name: str, **prefixes: list[Path]) -> Path:
        """A data folder in the pipeline of the `transformer` or the `fconv`."""
        model, folder = getattr(self, kind), self.work / f"{kind}-{name}"
        if model is None:
            sys.exit(f"This job needs --{kind}.")
        pipeline = (
            {"moses": True, "bpe_codes": model / "bpecodes"} if kind == "fconv" else {"spm_model": model / "spm.model"}
        )
        dictionaries = {"srcdict": model / "dict.en.txt", "tgtdict": model / "dict.fr.txt"}
        prepare(
            PrepareOptions(source_lang="en", target_lang="fr", destdir=folder, **prefixes, **pipeline, **dictionaries)
        )
        return folder

    def exported(self, kind: str, data: Path, to: str) -> Path:
        """Stock fairseq cannot load its own checkpoints under today's torch, so every side reads an export."""
        export_model(getattr(self, kind) / "model.pt", to, self.work / f"{kind}-for-{to}", data=data)
        return self.work / f"{kind}-for-{to}"

    def write(self, name: str, **sides: list[str]) -> Path:
        for language, lines in sides.items():
            (self.work / f"{name}.{language}").write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return self.work / name

    def in_turn(self, commands: dict[str, list], repeats: int | None = None) -> dict[str, dict]:
        """Each command's median seconds and peak memory, and all its outputs."""
        runs: dict[str, list] = {name: [] for name in commands}
        for _ in range(repeats or self.repeats):
            for name, command in commands.items():
                runs[name].append(self._time(command))
        return {
            name: {
                "seconds": median(run[0] for run in found),
                "peak MB": int(median(run[1] for run in found)),
                "outputs": [run[2] for run in found],
            }
            for name, found in runs.items()
        }

    def _time(self, command: list) -> tuple[float, int, str]:
        # Started from a small process, since a child's peak memory begins at its parent's.
        launcher = (
            "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
        )
        start = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-c", launcher, *map(str, command)], env=self.environment, capture_output=True, text=True
        )
        if result.returncode:
            sys.exit(f"{command} failed:\n{result.stderr[-3000:]}")
        output, _, peak = result.stdout.rstrip().rpartition("\n")
        return time.perf_counter() - start, int(peak) // 1024, output
