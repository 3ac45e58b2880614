import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.harness import ROOT, slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """pip builds a wheel from a git URL, and installs it here."""
    tmp_path = tmp_path_factory.mktemp("install")
    repository, site = tmp_path / "repository", tmp_path / "site"
    shutil.copytree(
        ROOT / "fairseq_docnmt", repository / "fairseq_docnmt", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *arguments], check=True)
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", f"git+file://{repository}"], cwd=tmp_path, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    sources = {str(path.relative_to(repository)) for path in repository.glob("fairseq_docnmt/**/*.py*")}
    assert sources <= set(zipfile.ZipFile(wheel).namelist())
    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--target", site, wheel], check=True)
    return site


def run_installed(site, folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}
    return subprocess.run(
        [site / "bin/docnmt", *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


def test_an_installed_copy_runs_outside_the_checkout(site, tmp_path):
    assert run_installed(site, tmp_path, "user-dir").stdout == f"{site}/fairseq_docnmt\n"


@pytest.mark.slow
def test_the_demo_learns_from_an_installed_copy(site, tmp_path):
    demo = run_installed(site, tmp_path, "demo")
    assert demo.returncode == 0, demo.stderr
    assert f"$ fairseq-train data --user-dir {site}/fairseq_docnmt" in demo.stdout
    assert "$ fairseq-generate" in demo.stdout
    assert float(re.search(r"^sentence\.fr +([\d.]+)", demo.stdout, re.MULTILINE)[1]) > 90
    sentence, context = map(int, re.search(r"sentence model (\d+)%, context model (\d+)%", demo.stdout).groups())
    assert sentence < 70 and context >= 95


@pytest.mark.parametrize("command", ["translate", slow("inspect")])
def test_a_deprecation_that_importing_fairseq_meets_is_not_shown(command, sentence_model):
    script = f"""
import warnings, torch
from fairseq_docnmt.cli.main import main

def script(function):
    warnings.warn("`torch.jit.script` is deprecated. Please switch to `torch.compile`.", FutureWarning)
    print("scripted")
    return function

torch.jit.script = script
raise SystemExit(main([{command!r}, {str(sentence_model)!r}]))
"""
    result = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True, check=True)
    assert "scripted" in result.stdout and "Warning" not in result.stderr
