PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# No index address is written, so the files work behind any mirror.
LINUX := --python-platform x86_64-manylinux_2_34
COMPILE := .venv/bin/uv pip compile pyproject.toml --quiet --no-header --no-annotate --python-version 3.11 -c requirements/constraints.txt

.PHONY: run test lint setup compile requirements images check-ops-image

run: setup
	"$(BIN)/flexjudge" run $(ARGS)

test: setup
	"$(BIN)/pytest" -n 3 --dist loadgroup $(ARGS)

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements/dev.txt
	test -x .venv/bin/uv || { $(PYTHON) -m venv .venv && .venv/bin/python -m pip install --quiet "$$(grep '^uv==' requirements/dev.txt)"; }
	.venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python -r requirements/dev.txt -e .
	touch $@

compile: setup
	"$(BIN)/python" -m pipelines

requirements:
	$(COMPILE) --universal --extra all --group dev -o requirements/dev.txt
	$(COMPILE) $(LINUX) --extra ops --extra molecules --extra vllm --extra deepspeed --group server -o requirements/gpu.txt
	$(COMPILE) $(LINUX) -c requirements/gpu.txt --extra ops --extra data --extra molecules --group server -o requirements/ops.txt
	$(COMPILE) $(LINUX) -c requirements/gpu.txt --extra ops --extra molecules --extra deepspeed -o requirements/train.txt
	$(COMPILE) $(LINUX) -c requirements/gpu.txt --extra ops --extra molecules --extra vllm -o requirements/infer.txt

images:
	docker/build.sh "$(REGISTRY)" > images.json.new && mv images.json.new images.json

check-ops-image: setup
	docker/check-ops.sh
