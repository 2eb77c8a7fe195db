PYTHON ?= python3
BIN := .venv/bin
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: setup demo test bench simulate

setup: .venv/.dev

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/python -m pip install --quiet --editable ".[dev,spark]"
	touch $@

demo: .venv/.base
	$(BIN)/python examples/demo.py

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

bench: setup
	$(BIN)/python benchmarks/speed.py $(ARGS)

simulate: setup
	$(BIN)/python benchmarks/simulate.py $(ARGS)
