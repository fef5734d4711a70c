PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# No index address is written, so the files work behind any mirror.
COMPILE := uv pip compile --quiet --no-header --no-annotate --python-version 3.11 -c requirements/constraints.txt

.PHONY: run test lint setup compile requirements

run: setup
	"$(BIN)/flexjudge" run $(ARGS)

test: setup
	"$(BIN)/pytest" -n 2 --dist loadgroup $(ARGS)

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements/dev.txt
	test -x .venv/bin/uv || { $(PYTHON) -m venv .venv && .venv/bin/python -m pip install --quiet "$$(grep '^uv==' requirements/dev.txt)"; }
	.venv/bin/uv pip install --quiet --python .venv/bin/python -r requirements/dev.txt -e .
	touch $@

compile: setup
	"$(BIN)/python" -m pipelines

requirements:
	.venv/bin/$(COMPILE) pyproject.toml --universal --extra all --group dev -o requirements/dev.txt
