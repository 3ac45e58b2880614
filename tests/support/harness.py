"""Runs the real commands in forked processes, which saves importing torch for each."""

import fcntl
import gc
import importlib
import json
import os
import runpy
import shlex
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

import fairseq_docnmt
from fairseq_docnmt.process import keeping_process_settings

with keeping_process_settings():  # fairseq would log everything to a stream that pytest closes.
    import fairseq_cli.generate
    import fairseq_cli.train  # noqa: F401

    from fairseq_docnmt.data.folder import DataFolder
    from support import pretend_gpu, warm_start

fairseq_docnmt.register()
torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
os.environ["OMP_NUM_THREADS"] = "1"  # A new process would otherwise compete with the other worker.
warm_start.import_everything()
gc.freeze()  # Or each full collection walks through all that was imported.

ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("DOCNMT_SHARED", ROOT.parent / "shared"))
PLUGIN = f"--user-dir {fairseq_docnmt.user_dir()}"
TRAINING = (
    "--criterion multi_decoder_cross_entropy --optimizer adam --lr 5e-3 --lr-scheduler inverse_sqrt "
    "--warmup-updates 30 --max-tokens 500 --dropout 0 --num-workers 0 --cpu"
)
needs_shared = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="third-party data is absent")


def slow(*values):
    """A case that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Process:
    def __init__(self, command, stdin=b"", before=None):
        self.files = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
        self.files[0].write(stdin.encode() if isinstance(stdin, str) else stdin)
        self.files[0].seek(0)
        self.pid = os.fork()
        if self.pid == 0:
            code = 1
            try:
                code = self._child(shlex.split(command), before)
            finally:
                os._exit(code)

    def _child(self, argv, before):
        import logging

        for number, file in enumerate(self.files):
            os.dup2(file.fileno(), number)
        sys.stdin, sys.stdout, sys.stderr = (open(n, mode, closefd=False) for n, mode in enumerate("rww"))  # noqa: SIM115
        logging.root.handlers.clear()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
        sys.argv, sys.excepthook = argv, sys.__excepthook__
        fairseq_docnmt.fairseq_fixes.install.__wrapped__()
        warm_start.reuse_composed_configs()
        os.fsync = lambda descriptor: None  # It guards against a loss of power, which no test causes.
        gc.set_threshold(100_000)  # A command ends before its garbage matters.
        try:
            if before:
                before()
            if argv[0] == "docnmt":
                return importlib.import_module("fairseq_docnmt.cli.main").main(argv[1:])
            if argv[0] == "python3":
                return _run_script(argv[1:])
            logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
            importlib.import_module(argv[0].replace("fairseq-", "fairseq_cli.")).cli_main()
            return 0
        except SystemExit as stop:
            if isinstance(stop.code, str):
                print(stop.code, file=sys.stderr)
                return 1
            return stop.code or 0
        except BaseException:
            sys.excepthook(*sys.exc_info())
            return 1
        finally:
            sys.stdout.flush()
            sys.stderr.flush()

    def wait(self):
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        for file in self.files:
            file.seek(0)
        return Result(code, *(file.read().decode() for file in self.files[1:]))


def _run_script(argv):
    sys.argv = argv
    sys.path.insert(0, str(Path(argv[0]).parent))
    runpy.run_path(argv[0], run_name="__main__")
    return 0


def run(command, **kwargs):
    result = Process(command, **kwargs).wait()
    assert result.code == 0, f"{command}\n{result.out[-1500:]}\n{result.err[-3000:]}"
    return result


def in_a_fork(function):
    """For a check that changes its process for good."""

    def check():
        function()
        raise SystemExit(0)

    return run("python", before=check)


def refused(command, *words, **kwargs):
    """The command fails with a message that holds each of the words, and no traceback."""
    result = Process(command, **kwargs).wait()
    assert result.code != 0, command
    assert "Traceback" not in result.err, result.err[-3000:]
    for word in words:
        assert str(word) in result.err, result.err[-1500:]
    return result


def train_command(data, save_dir, arch="sentence_transformer_tiny", flags="", task="document_translation"):
    return f"fairseq-train {data} {PLUGIN} --task {task} --arch {arch} {TRAINING} --save-dir {save_dir} {flags}"


def train(data, save_dir, *args, before=None, **kwargs):
    run(train_command(data, save_dir, *args, **kwargs), before=before)
    return Path(save_dir, "checkpoint_last.pt")


def generate_command(data, path, flags=""):
    return f"fairseq-generate {data} {PLUGIN} --task document_translation --path {path} --num-workers 0 --cpu {flags}"


def generate(data, path, flags="", kind="D"):
    """The last field of each line of one kind, in the order of the input."""
    rows = [line.split("\t") for line in run(generate_command(data, path, flags)).out.split("\n")]
    return [text for _, text in sorted((int(row[0][2:]), row[-1]) for row in rows if row[0].startswith(f"{kind}-"))]


def prepare(corpus, folder, flags="--vocab-size 600", splits=("train", "valid", "test")):
    """Keeps held-out pairs, since the generated corpus has the same few sentences with "It" in every split."""
    prefixes = " ".join(f"--{split}pref {corpus}/{split}" for split in splits)
    run(f"docnmt prepare -s en -t fr {prefixes} --keep-held-out --destdir {folder} {flags}")
    return folder


def weights(path):
    return torch.load(path)["model"]


def assert_same_weights(first, second, tolerance=0.0):
    torch.testing.assert_close(dict(weights(first)), dict(weights(second)), rtol=0, atol=tolerance)


def validations(save_dir):
    return [json.loads(line) for line in lines_of(Path(save_dir, "validations.jsonl"))]


def lines_of(path):
    return Path(path).read_text("utf-8").split("\n")[:-1]


def write_lines(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def documents_of(prefix, language="en"):
    documents = {}
    for line, name in zip(lines_of(f"{prefix}.{language}"), lines_of(f"{prefix}.docids"), strict=True):
        documents.setdefault(name, []).append(line)
    return list(documents.values())


def built_once(folder, build):
    """Test processes share what is slow to make."""
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not Path(f"{folder}.done").exists():
            build(folder)
            Path(f"{folder}.done").touch()
    return folder


def on_the_gpu(check):
    return in_a_fork(lambda: (pretend_gpu.install(), check()))


def decoded(path, split="train"):
    folder = DataFolder(path)
    languages = folder.languages()
    sentences = folder.load_split(split, languages)
    sides = zip(languages.sides, (sentences.source, sentences.target), strict=False)
    return [[side.decode(ids[i].tolist()) for i in range(len(ids))] for side, ids in sides]
