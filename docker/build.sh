#!/usr/bin/env bash
# Build and push the images, and print their digests as JSON for `flexjudge submit --images`.
# BUILDER is docker or buildah. OPS_BASE, TRAIN_BASE and INFER_BASE replace the base images.
# With CPU=1 there is no vLLM image: the training image also judges and serves.
set -euo pipefail
registry=${1:?Give a repository prefix, as in: make images REGISTRY=registry.example/team}
commit=$(git describe --always --abbrev=40 --dirty --exclude='*')
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# Each of these takes a tag and the build's options, and prints the digest of what it pushed.
with_docker() {
  docker buildx build --push --metadata-file "$scratch/metadata" --tag "$@" . >&2
  python3 -c 'import json, sys; print(json.load(sys.stdin)["containerimage.digest"])' < "$scratch/metadata"
}

with_buildah() {
  buildah build --layers --tag "$@" . >&2
  buildah push --digestfile "$scratch/digest" "$1" >&2
  cat "$scratch/digest"
}

pushed() {
  local name=$1 base=${1^^}_BASE digest
  digest=$("with_${BUILDER:-docker}" "$registry/flexjudge-$name:$commit" --platform linux/amd64 \
    --file "docker/$name.Dockerfile" --build-arg "COMMIT=$commit" ${!base:+--build-arg "BASE=${!base}"})
  echo "$registry/flexjudge-$name@$digest"
}

shopt -s inherit_errexit
ops=$(pushed ops)
if [[ ${CPU:-} == 1 ]]; then
  train=$(TRAIN_BASE=${TRAIN_BASE:-docker.io/library/python:3.12-slim-bookworm} pushed train)
  infer=$train
else
  train=$(pushed train)
  infer=$(pushed infer)
fi
echo "{\"ops\": \"$ops\", \"train\": \"$train\", \"infer\": \"$infer\"}"
