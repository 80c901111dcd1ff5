#!/bin/sh
# arm-root.sh DIR: unpacks Debian's arm64 Python into DIR/root, and the tests' wheels into DIR/wheels.
# apt keeps its state in DIR too, so this needs no root and leaves the system alone.
set -eu
mkdir -p "$1/apt/lists/partial" "$1/apt/archives/partial"
dir=$(realpath "$1")
: >"$dir/apt/status"

arm_apt() {
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Acquire::Retries=3 \
    -o APT::Sandbox::User="$(id -un)" -o Dir::State="$dir/apt" -o Dir::State::status="$dir/apt/status" \
    -o Dir::Cache="$dir/apt" "$@"
}
arm_apt update
arm_apt install --yes --download-only --no-install-recommends python3 libpython3-dev libstdc++6
for package in "$dir"/apt/archives/*.deb; do dpkg -x "$package" "$dir/root"; done
rm -r "$dir/apt"

version=$(readlink "$dir/root/usr/bin/python3")
pip install --quiet --upgrade --target "$dir/wheels" --python-version "${version#python}" --only-binary :all: \
  --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
  numpy cffi platformdirs rich hypothesis pytest pytest-xdist onnx
# Compiling under emulation would cost every run many seconds.
python -m compileall -qq -j0 "$dir/root/usr/lib/$version" || true
