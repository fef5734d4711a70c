# Training. torch brings CUDA's libraries, and nothing needs nvcc. Triton compiles its launchers with gcc.
ARG BASE=nvidia/cuda:13.0.1-base-ubuntu24.04
FROM ${BASE}

# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY requirements/train.txt /opt/requirements.txt
ENV PATH=/opt/venv/bin:${PATH}
RUN python3 -m venv /opt/venv && pip install --no-cache-dir uv==0.14.0 \
    && uv pip install --no-cache --compile-bytecode --python /opt/venv --requirements /opt/requirements.txt
COPY . /opt/flexjudge
RUN uv pip install --no-cache --no-deps --compile-bytecode --python /opt/venv /opt/flexjudge && rm -r /opt/flexjudge
# `transformers serve` would otherwise fetch compiled kernels from the hub.
ENV USE_HUB_KERNELS=NO TRITON_CACHE_DIR=/cache/triton

# Only /tmp and /cache are written to, so the root may be read-only. A user id that the cluster assigns is in
# group 0, and has a name only through USER.
RUN useradd --uid 65532 --user-group --no-log-init --home-dir /tmp flexjudge \
    && install --directory --owner=65532 --group=0 --mode=775 /cache
ARG COMMIT=""
ENV FLEXJUDGE_COMMIT=${COMMIT} FLEXJUDGE_HOME=/cache/flexjudge HF_HOME=/cache/huggingface HOME=/tmp USER=flexjudge
USER 65532:65532
WORKDIR /tmp
