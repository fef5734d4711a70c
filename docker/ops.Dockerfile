# Every task that runs no model. It has no torch.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}

# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*
COPY requirements/ops.txt /opt/requirements.txt
ENV PATH=/opt/venv/bin:${PATH}
RUN python3 -m venv /opt/venv && pip install --no-cache-dir uv==0.14.0 \
    && uv pip install --no-cache --compile-bytecode --python /opt/venv --requirements /opt/requirements.txt
COPY . /opt/flexjudge
RUN uv pip install --no-cache --no-deps --compile-bytecode --python /opt/venv /opt/flexjudge \
    && rm -r /opt/flexjudge /opt/venv/.lock

# Only /tmp and /cache are written to, so the root may be read-only. A user id that the cluster assigns is in
# group 0, and has a name only through USER.
RUN useradd --uid 65532 --user-group --no-log-init --home-dir /tmp flexjudge \
    && install --directory --owner=65532 --group=0 --mode=775 /cache
ARG COMMIT=""
ENV FLEXJUDGE_COMMIT=${COMMIT} FLEXJUDGE_HOME=/cache/flexjudge HF_HOME=/cache/huggingface HOME=/tmp USER=flexjudge
USER 65532:65532
WORKDIR /tmp
