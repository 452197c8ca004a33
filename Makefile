# Everything here needs only Python 3.11 or later. It installs into .venv.
PYTHON ?= python3
BIN := .venv/bin
SEED ?= 0
LOWEST ?= .venv/lowest

.PHONY: demo test stress lint docs bench wheel-check lowest

demo: .venv/.base
	$(BIN)/ifthen run ski-trip --reading conditional --reading conjunction

test: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -rs

# About 200,000 problems, in 20 minutes on two cores. A published sample starts at a SEED never used before.
stress: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python -m stress.sample $(SEED)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.base
	$(BIN)/python -m ifthen.cli.reference > docs/commands.md

# The tests, with the oldest release of each direct dependency that pyproject.toml allows.
lowest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --no-deps \
		--extra symbolic --extra explore --extra cluster pyproject.toml > $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/pins.txt --editable ".[dev]"
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(LOWEST)/bin/pytest -rs $(ONLY)

bench: .venv/.bench
	$(BIN)/python -m compileall -q src
	$(BIN)/python benchmarks/run.py $(ONLY)

wheel-check: .venv/.dev
	bash .ci/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(if $(CI),--no-compile) --editable ".[$*]"
	touch $@ .venv/.base
