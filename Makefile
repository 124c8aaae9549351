PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

BUNDLE := build/gpu-bundle
# Many tests start a process, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench gpu-bundle gpu-test

run: $(INSTALLED)
	$(BIN)/lanewise run --target gfx942 examples/mfma_gemm.hip

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python benchmarks/engines.py

# All that the tests, the examples and the benchmark compile, for a GPU machine that has no ziglang.
gpu-bundle: export LANEWISE_CACHE_DIR := $(CURDIR)/$(BUNDLE)
gpu-bundle: test run bench
	find $(BUNDLE) -name 'machine-*' -delete
	rm -rf $(BUNDLE)/rocm

# On that machine, with its own Python and packages.
gpu-test: export LANEWISE_CACHE_DIR := $(CURDIR)/$(BUNDLE)
gpu-test: export PYTHONPATH := $(CURDIR)/src:$(PYTHONPATH)
gpu-test:
	$(PYTHON) -m lanewise run --engine cuda examples/mfma_gemm.hip
	$(PYTHON) -m pytest -q -n auto

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
