#!/usr/bin/env bash
# Build the ops image with no Docker engine and no image registry, and run the gate's compiled command in it.
# Needs root, and Debian's buildah and debootstrap.
set -euo pipefail
scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'rm -rf "$scratch"' EXIT
buildah() { command buildah --root "$scratch/storage" --runroot "$scratch/run" "$@"; }

debootstrap --variant=minbase --include=ca-certificates,python3-venv bookworm "$scratch/base" > /dev/null
# The build reaches package indexes as this machine does.
cp -r /usr/local/share/ca-certificates "$scratch/base/usr/local/share/"
cp /etc/ssl/certs/ca-certificates.crt "$scratch/base/etc/ssl/certs/"
base=$(buildah from scratch)
buildah add --quiet "$base" "$scratch/base" /
certificates=/etc/ssl/certs/ca-certificates.crt
buildah config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin --env SSL_CERT_FILE=$certificates --env PIP_CERT=$certificates "$base"
buildah commit --quiet --rm "$base" debian-base

buildah bud --quiet --pull-never --isolation chroot --build-arg BASE=localhost/debian-base \
  --file docker/ops.Dockerfile --tag flexjudge-ops .
container=$(buildah from --pull-never flexjudge-ops)

install --directory --mode=777 "$scratch/work"
.venv/bin/python -m tests.support.gate_task "$scratch/work"
chmod -R a+rwX "$scratch/work"
mapfile -d '' words < "$scratch/work/command"
inside() { buildah run --isolation chroot --volume "$scratch/work:/work" "$container" -- "$@"; }

fail() { echo "$1" >&2 && exit 1; }
test "$(inside id -u)" = 65532 || fail "The image runs as another user than 65532."
inside python3 -c 'import importlib.util as u, sys; sys.exit(u.find_spec("torch") and "The image has torch.")'
# Nothing outside these may be writable, which is what a read-only root allows.
writable=$(inside find / -xdev -regextype posix-extended -regex '/(tmp|cache|work|dev|proc|sys|var/tmp|run/lock)' -prune \
  -o ! -readable -prune -o -writable ! -type l -print)
test -z "$writable" || fail "The user can write to $writable"
inside "${words[@]}"
grep '"decision": "pass"' "$scratch/work/out/decision/decision.json"
echo "The gate ran in the ops image as user 65532."
