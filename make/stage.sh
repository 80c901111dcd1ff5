#!/bin/sh
# stage.sh DIR: makes DIR/site hold the checkout's Python code around the extension built in DIR.
set -eu
rm -rf "$1/site"
mkdir -p "$1/site/ukern"
ln -s "$PWD"/ukern/* "$1/site/ukern/"
cp --remove-destination "$1/_native.abi3.so" "$1/site/ukern/"
cp -r .venv/lib/python*/site-packages/ukern-*.dist-info "$1/site/"
