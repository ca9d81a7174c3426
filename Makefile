PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CPP := $(shell find csrc tests/cuda_shim -type f)
# An editable install: Python changes act at once, and C++ changes at the next make.
INSTALL := $(BIN)/python -m pip install --quiet --config-settings=build-dir=build/editable $(PIP_FLAGS) --editable
# The version that the tests are known to pass with.
TORCH ?= torch==2.13.0

.PHONY: demo test lint format check-wheel gpu-check

demo: $(VENV)/.base
	$(BIN)/pyforensics analyze examples/spliced.jpg examples/untouched.jpg --out out/demo --report
	@echo "Open out/demo/index.html"

test: $(VENV)/.dev
	$(BIN)/python -m pytest $(PYTEST_FLAGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP)

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP)

check-wheel:
	PYTHON=$(PYTHON) bash .ci/check-wheel

gpu-check:
	$(PYTHON) benchmarks/gpu_check.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml CMakeLists.txt $(CPP) | $(BIN)/python
	$(INSTALL) ".[formats]"
	touch $@

$(VENV)/.dev: pyproject.toml CMakeLists.txt $(CPP) | $(BIN)/python
	$(INSTALL) ".[dev]" $(TORCH)
	touch $@ $(VENV)/.base
