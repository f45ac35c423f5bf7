PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
DEV := .venv/ready-dev

.PHONY: demo demo-train demo-study test test-all lint schemas

demo: $(READY)
	$(BIN)/corpora build pipelines/demo.yaml --out out/demo
	$(BIN)/corpora audit out/demo

demo-train: $(DEV)
	$(BIN)/corpora build pipelines/demo.yaml --out out/demo
	$(BIN)/corpora train pipelines/demo-train.yaml --out out/demo-train

demo-study: $(DEV)
	$(BIN)/corpora study pipelines/demo-study.yaml --out out/demo-study

test: $(DEV)
	$(BIN)/pytest -q -n 2 --dist loadgroup -m "not hub and not slow"

# Also the tests that need the network, start servers or take long.
test-all: test
	$(BIN)/pytest -q -n 2 --dist loadgroup -m "hub or slow"

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

schemas: $(DEV)
	$(BIN)/python -m corpora.schemas schemas
	$(BIN)/python -m train.schemas schemas
	$(BIN)/python -m judge.schemas schemas

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(READY): pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

$(DEV): pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import torch" 2>/dev/null || $(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e ".[dev]"
	touch $@ $(READY)
