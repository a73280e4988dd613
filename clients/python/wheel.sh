#!/usr/bin/env bash
# Usage: wheel.sh FOLDER [BINARY]
# Writes a wheel that carries the feedd binary, for the platform in GOOS and GOARCH. It builds the binary unless it is given one.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=${1:?give the folder for the wheel}

case $(go env GOOS)/$(go env GOARCH) in
  linux/amd64) platform=manylinux2014_x86_64 ;;
  linux/arm64) platform=manylinux2014_aarch64 ;;
  darwin/amd64) platform=macosx_12_0_x86_64 ;;
  darwin/arm64) platform=macosx_12_0_arm64 ;;
  *) echo "wheels are for Linux and macOS on amd64 and arm64: set GOOS and GOARCH to one of them" >&2; exit 1 ;;
esac

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$here/pyproject.toml" "$here/README.md" "$here/src" "$copy"
mkdir -p "$copy/src/feedd/bin"
if [ $# -gt 1 ]; then
  install -m 755 "$2" "$copy/src/feedd/bin/feedd"
else
  CGO_ENABLED=0 go -C "$here/../.." build -trimpath -ldflags='-s -w' -o "$copy/src/feedd/bin/feedd" ./cmd/feedd
fi
printf '[bdist_wheel]\nplat_name = %s\n' "$platform" >"$copy/setup.cfg"
"${PYTHON:-python3}" -m pip wheel --quiet --no-deps --wheel-dir "$folder" "$copy"
