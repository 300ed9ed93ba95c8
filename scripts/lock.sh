#!/bin/sh
# Pin every dependency. Pins that still fit are kept, unless you pass --upgrade.
set -eu
cd "$(dirname "$0")/.."

compile() {
    uv pip compile --quiet --universal --python-version 3.11 \
        --custom-compile-command scripts/lock.sh "$@"
}

compile pyproject.toml --all-extras --output-file requirements.txt "$@"
compile --group dev --constraints requirements.txt --output-file requirements-dev.txt "$@"
