PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

.PHONY: setup demo test lint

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

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
