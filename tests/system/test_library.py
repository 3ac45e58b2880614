"""A program that calls the library keeps its process as it was, and its type checker sees what it calls."""

import re
import subprocess
import sys

import pytest
import torch

import fairseq_docnmt
from support.harness import ROOT, in_a_fork

STORED = ROOT / "tests/stored/version1"


def test_calls_leave_logging_warnings_and_torchs_switches_alone():
    script = f"""
import ctypes, logging, sys, warnings
import torch

def settings():
    root = logging.getLogger()
    return root.level, list(root.handlers), list(warnings.filters), torch.backends.cuda.cudnn_sdp_enabled(), sys.excepthook

def is_allocator_tuned():
    "By default glibc maps a large block on its own, far from the heap."
    libc = ctypes.CDLL(None)
    libc.sbrk.restype = libc.malloc.restype = ctypes.c_size_t
    end = libc.sbrk(0)
    return abs(libc.malloc(200 << 20) - end) < 1 << 32

before = settings()
import fairseq_docnmt as docnmt

docnmt.register()
for name in ("joint", "fconv"):
    lines = docnmt.Translator.load(f"{STORED}/{{name}}.pt", int8=True, cpu=True, max_len=900).translate([["A hat."]])[0]
docnmt.score({{"mine": lines}}, [lines])
docnmt.describe("{STORED}/joint.pt")
for name in docnmt.__all__:
    getattr(docnmt, name)
assert settings() == before and not is_allocator_tuned(), (before, settings())
docnmt.tune_process()
assert not torch.backends.cuda.cudnn_sdp_enabled() and is_allocator_tuned()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_task_tunes_the_process_only_once_it_is_asked_for_a_generator():
    def check():
        from fairseq.checkpoint_utils import load_model_ensemble_and_task

        torch.backends.cuda.enable_cudnn_sdp(True)
        models, config, task = load_model_ensemble_and_task([f"{STORED}/joint.pt"])
        assert torch.backends.cuda.cudnn_sdp_enabled()
        task.build_generator(models, config.generation)
        assert not torch.backends.cuda.cudnn_sdp_enabled()

    in_a_fork(check)


def test_a_type_checker_knows_every_public_name(tmp_path):
    lines = [
        "import fairseq_docnmt as docnmt",
        *(f"reveal_type(docnmt.{name})" for name in fairseq_docnmt.__all__),
        "docnmt.Translator.load('a.pt', beam='four')",
        "docnmt.score({}, []).systems[0].blue",
        "docnmt.translator",
    ]
    (tmp_path / "program.py").write_text("\n".join(lines))
    # Reading torch's own annotations would take most of a minute.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nno_site_packages = True\nignore_missing_imports = True\nfollow_imports = silent\n"
        f"mypy_path = {ROOT}\ncache_dir = /dev/null\n"
    )
    report = subprocess.run([sys.executable, "-m", "mypy", "program.py"], cwd=tmp_path, capture_output=True, text=True)
    revealed = re.findall(r'Revealed type is "(.*)"', report.stdout)
    assert len(revealed) == len(fairseq_docnmt.__all__) and all(kind.startswith("def (") for kind in revealed)
    assert not [kind for kind in revealed if kind.endswith("-> Any")]
    assert re.findall(r"error: .*\[(.*)\]", report.stdout) == ["arg-type", "attr-defined", "attr-defined"]


@pytest.mark.skipif(sys.platform != "linux", reason="the heap is glibc's")
def test_a_tuned_process_returns_what_it_has_freed_before_it_waits():
    script = """
import torch
from fairseq_docnmt.process import return_freed_memory, tune_process

def megabytes():
    return int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]) >> 10

tune_process()
torch.ones(100_000_000)
held = megabytes()
return_freed_memory()
print(held - megabytes())
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) > 300


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize(("workers", "buffer"), [(0, 100_000), (0, 1), (1, 100_000), (1, 1)])
def test_a_fairseq_command_ends_cleanly_while_batches_are_still_being_read(workers, buffer):
    script = f"""
import atexit, threading, time
atexit.register(lambda: print([type(thread).__name__ for thread in threading.enumerate()]))
import fairseq_cli, fairseq_docnmt, torch
from fairseq.data.iterators import BufferedIterator

fairseq_docnmt.register()
collate = lambda _: torch.rand(99, 99).svd().S
loader = torch.utils.data.DataLoader(range(10**6), collate_fn=collate, num_workers={workers})
next(BufferedIterator({buffer}, loader))
time.sleep(0.3)  # A small buffer fills, and its thread waits for room.
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "MainThread" in result.stdout and "BackgroundConsumer" not in result.stdout
