PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

.PHONY: setup demo test test-all lint gpu-check

setup: $(VENV)/.installed

# fairseq builds against the installed torch, and asks for CUDA sources that it lacks if CUDA_HOME is set.
$(VENV)/.installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 13) else "make needs Python 3.11 or 3.12: try `make PYTHON=python3.12`.")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) torch numpy cython setuptools wheel
	env -u CUDA_HOME $(INSTALL) --no-build-isolation --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/docnmt demo

PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test: setup
	$(PYTEST) -m 'not slow'

test-all: setup
	$(PYTEST)

# Offline, so it installs nothing: without .venv it takes PYTHON. INPUTS are flags of benchmarks/run.py.
GPU_PYTHON ?= $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))
gpu-check: export HF_HUB_OFFLINE = 1
gpu-check: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu-check:
	@$(GPU_PYTHON) -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch finds no GPU.")'
	$(GPU_PYTHON) -m pytest --quiet -m gpu tests/unit/modules/test_packed.py tests/unit/search; tested=$$?; \
	$(GPU_PYTHON) benchmarks/run.py --random --repeats 1 --batch-sizes 512 128 --updates 100 --seconds 380 \
	  --work runs/gpu-check $(INPUTS) && exit $$tested

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
