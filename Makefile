PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/.run
	$(BIN)/steplens serve --demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev .peers/mlflow/.installed .peers/phoenix/.installed
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target .venv/deepchecks-0.32 deepchecks-llm-client==0.32.3
	touch $@ .venv/.run

.peers/mlflow/.installed: PACKAGES := mlflow==3.19.0
.peers/phoenix/.installed: PACKAGES := arize-phoenix==23.7.0
.peers/%/.installed:
	$(PYTHON) -m venv .peers/$*
	.peers/$*/bin/python -m pip install --quiet $(PACKAGES)
	touch $@
