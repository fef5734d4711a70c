PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
TOOLS := $(CURDIR)/.tools
export PATH := $(BIN):$(PATH)
# No index address is written, so the files work behind any mirror.
LINUX := --python-platform x86_64-manylinux_2_34
COMPILE := .venv/bin/uv pip compile pyproject.toml --quiet --no-header --no-annotate -c requirements/constraints.txt

.PHONY: run test test-slow test-all test-gpu test-cluster lint setup compile requirements images check-ops-image

run: .venv/.runs
	"$(BIN)/flexjudge" run $(ARGS)

# `test` and `test-slow` compare exact numbers, which a GPU's bf16 would change, so they see no GPU.
test: setup
	CUDA_VISIBLE_DEVICES= "$(BIN)/pytest" -n 2 -m "not slow" $(ARGS)

SLOW := slow and not exhaustive
test-all: SLOW := slow
test-all: test test-slow

test-slow: setup .tools/servers/.ready .tools/azurite/.ready .tools/gpu/.ready .tools/peers/.ready
	PATH="$$PATH:$(TOOLS)/servers/bin:$(TOOLS)/azurite/bin:$(TOOLS)/peers/bin" FLEXJUDGE_TEST_GPU_PYTHON="$(TOOLS)/gpu/bin/python" \
		CUDA_VISIBLE_DEVICES= "$(BIN)/pytest" -n 3 --dist loadgroup -m "$(SLOW)" $(ARGS)

test-gpu: setup .tools/gpu/.ready
	FLEXJUDGE_TEST_GPU_PYTHON="$(TOOLS)/gpu/bin/python" "$(BIN)/pytest" -n auto --maxprocesses 12 -rs -m gpu tests/gpu $(ARGS)
	"$(TOOLS)/gpu/bin/python" -m benchmarks.gpu_7b

# Against the cluster that KUBECONFIG names. See docs/cluster.md.
SERVING_NAMESPACE ?= flexjudge-serving
IMAGES ?= images.json
test-cluster: setup
	$(if $(NAMESPACE),,$(error Name the tasks' namespace, as in: make test-cluster NAMESPACE=kubeflow))
	FLEXJUDGE_TEST_NAMESPACE="$(NAMESPACE)" FLEXJUDGE_TEST_SERVING_NAMESPACE="$(SERVING_NAMESPACE)" \
		FLEXJUDGE_TEST_IMAGES="$(abspath $(IMAGES))" "$(BIN)/pytest" --confcutdir tests/cluster tests/cluster -v $(ARGS)

# The tests start these servers themselves, on loopback.
.tools/servers/.ready:
	micromamba create --yes --quiet --prefix "$(TOOLS)/servers" --override-channels --channel conda-forge \
		seaweedfs=4.18 etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3
	touch $@

.tools/azurite/.ready:
	micromamba create --yes --quiet --prefix "$(TOOLS)/azurite" --override-channels --channel conda-forge nodejs=22.22.3
	PATH="$(TOOLS)/azurite/bin:$$PATH" npm install --global --prefix "$(TOOLS)/azurite" --ignore-scripts \
		--no-audit --no-fund --no-update-notifier --loglevel=error azurite@3.37.0
	touch $@

# vLLM with DeepSpeed, and inspect_ai with schemathesis and model-signing, get environments of their own, which `make run` does not need.
.tools/%/.ready: requirements/%.txt .venv/.ready
	.venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python .tools/$*
	.venv/bin/uv pip install --quiet --python .tools/$* -r $< -e .
	touch $@

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

setup: .venv/.ready

# The pins are constraints, so that only what is asked for is installed, and torch's CPU build brings no CUDA.
INSTALL := .venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python -c requirements/dev.txt
CUDA ?= $(shell command -v nvidia-smi)

.venv/.runs: pyproject.toml requirements/dev.txt
	test -x .venv/bin/uv || { $(PYTHON) -m venv .venv && .venv/bin/python -m pip install --quiet "$$(grep '^uv==' requirements/dev.txt)"; }
	test -n "$(CUDA)" || UV_HTTP_RETRIES=1 $(INSTALL) --torch-backend=cpu torch torchvision 2>/dev/null \
		|| echo "torch's CPU build cannot be fetched, so the larger default build is installed."
	$(INSTALL) -e ".[all]"
	touch $@

.venv/.ready: .venv/.runs
	$(INSTALL) --group dev
	touch $@

compile: setup
	"$(BIN)/python" -m pipelines

# An image's file is compiled for the Python of that image's base.
requirements:
	$(COMPILE) --python-version 3.11 --universal --extra all --group dev -o requirements/dev.txt
	$(COMPILE) --python-version 3.11 --universal --group peers -o requirements/peers.txt
	$(COMPILE) --python-version 3.11 $(LINUX) --extra ops --extra molecules --extra vllm --extra deepspeed --group server -o requirements/gpu.txt
	$(COMPILE) --python-version 3.11 $(LINUX) -c requirements/gpu.txt --extra ops --extra data --extra molecules --group server -o requirements/ops.txt
	$(COMPILE) --python-version 3.12 $(LINUX) -c requirements/gpu.txt --extra ops --extra molecules --extra deepspeed -o requirements/train.txt
	$(COMPILE) --python-version 3.14 $(LINUX) -c requirements/gpu.txt --extra ops --extra molecules --extra vllm -o requirements/infer.txt

images:
	docker/build.sh "$(REGISTRY)" > images.json.new && mv images.json.new images.json

check-ops-image: setup
	docker/check-ops.sh
