# Distillation, evaluation and serving, on vLLM's own image.
ARG BASE=vllm/vllm-openai:v0.36.0
FROM ${BASE}

COPY requirements/infer.txt docker/lacking.py /opt/pins/
# The image has uv. Its own packages stay, since its torch is built for another CUDA than the one in the pins.
RUN python3 /opt/pins/lacking.py /opt/pins/infer.txt > /opt/requirements.txt \
    && uv pip install --no-cache --no-deps --compile-bytecode --system --requirements /opt/requirements.txt
COPY . /opt/flexjudge
RUN uv pip install --no-cache --no-deps --compile-bytecode --system /opt/flexjudge && rm -r /opt/flexjudge
# `transformers serve` would otherwise fetch compiled kernels from the hub.
ENV USE_HUB_KERNELS=NO TRITON_CACHE_DIR=/cache/triton VLLM_CACHE_ROOT=/cache/vllm

# Only /tmp and /cache are written to, so the root may be read-only. A user id that the cluster assigns is in
# group 0, and has a name only through USER.
RUN useradd --uid 65532 --user-group --no-log-init --home-dir /tmp flexjudge \
    && install --directory --owner=65532 --group=0 --mode=775 /cache
ARG COMMIT=""
ENV FLEXJUDGE_COMMIT=${COMMIT} FLEXJUDGE_HOME=/cache/flexjudge HF_HOME=/cache/huggingface HOME=/tmp USER=flexjudge
USER 65532:65532
WORKDIR /tmp
ENTRYPOINT []
