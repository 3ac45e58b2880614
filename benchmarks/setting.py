"""What the jobs share: their inputs, and timing whole commands in turn."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from fairseq_docnmt import PrepareOptions, export_model, import_model, prepare


@dataclass
class Setting:
    corpus: Path
    transformer: Path | None
    fconv: Path | None
    public: str | None
    mono: Path | None
    dialogue: Path | None
    work: Path
    device: str
    threads: int
    repeats: int
    batch_sizes: list[int] | None
    every: int
    updates: int
    size: str
    vocab_size: int
    max_len: int
    floor: bool
    without: list[str]

    def __post_init__(self) -> None:
        self.work.mkdir(parents=True, exist_ok=True)
        self._made: set = set()
        self.max_lens = dict.fromkeys(("transformer", "fconv", "public"), self.max_len)

    @property
    def environment(self) -> dict[str, str]:
        hidden = {"CUDA_VISIBLE_DEVICES": ""} if self.device == "cpu" else {}
        return {**os.environ, "OMP_NUM_THREADS": str(self.threads), **hidden}

    def checkpoint(self, kind: str) -> Path:
        """Of the `transformer`, the `fconv` or the `public` model."""
        if getattr(self, kind) is None:
            sys.exit(f"This job needs --{kind}.")
        if kind != "public":
            return getattr(self, kind) / "model.pt"
        if self.public not in self._made:
            import_model(self.public, self.work / "public.pt", source_lang="en", target_lang="fr")
            self._made.add(self.public)
        return self.work / "public.pt"

    def data(self, kind: str, name: str, **prefixes: list[Path]) -> Path:
        """A data folder in that model's pipeline."""
        model, folder = self.checkpoint(kind).parent, self.work / f"{kind}-{name}"
        dictionaries = {"srcdict": model / "dict.en.txt", "tgtdict": model / "dict.fr.txt"}
        pipeline = {
            "transformer": {"spm_model": model / "spm.model", **dictionaries},
            "fconv": {"moses": True, "bpe_codes": model / "bpecodes", **dictionaries},  # Escaping follows the latter.
            "public": {"like": self.checkpoint(kind)},
        }[kind]
        if folder not in self._made:
            prepare(PrepareOptions(source_lang="en", target_lang="fr", destdir=folder, **prefixes, **pipeline))
            self._made.add(folder)
        return folder

    def exported(self, kind: str, data: Path | None, to: str) -> Path:
        """Stock fairseq cannot load its own checkpoints under today's torch, so every side reads an export."""
        folder = self.work / f"{kind}-for-{to}"
        if folder not in self._made:
            export_model(self.checkpoint(kind), to, folder, data=None if kind == "public" else data)
            self._made.add(folder)
        return folder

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
