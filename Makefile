PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: setup demo lint quick test docs bench simulate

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

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

quick: lint
	$(PYTEST) -m "not (slow or mlflow or spark or browser)"

test: lint
	$(BIN)/mypy
	$(BIN)/python -m mkdocs build
	$(PYTEST)

docs: setup
	$(BIN)/python docs/generate.py
	$(BIN)/python -m mkdocs build

bench: setup
	$(BIN)/python benchmarks/speed.py $(ARGS)
	$(if $(ARGS),,set -e; for part in roads shapes compare on_spark; do $(BIN)/python benchmarks/$$part.py; done)

simulate: setup
	$(BIN)/python benchmarks/simulate.py $(ARGS)
