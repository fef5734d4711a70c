#!/usr/bin/env bash
# Build and push the three images, and print their digests as JSON for `flexjudge submit --images`.
# OPS_BASE, TRAIN_BASE and INFER_BASE replace the base images.
set -euo pipefail
registry=${1:?Give a repository prefix, as in: make images REGISTRY=registry.example/team}
commit=$(git describe --always --abbrev=40 --dirty --exclude='*')
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

entries=()
for name in ops train infer; do
  base=${name^^}_BASE
  docker buildx build . --push --platform linux/amd64 --file "docker/$name.Dockerfile" \
    --tag "$registry/flexjudge-$name:$commit" --build-arg "COMMIT=$commit" ${!base:+--build-arg "BASE=${!base}"} \
    --metadata-file "$scratch/$name.json" >&2
  digest=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["containerimage.digest"])' < "$scratch/$name.json")
  entries+=("\"$name\": \"$registry/flexjudge-$name@$digest\"")
done
(IFS=,; echo "{${entries[*]}}")
