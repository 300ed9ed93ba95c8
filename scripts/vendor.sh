#!/bin/sh
# Fetches dagre, which arranges the workflow editor's canvas, into webui/static/vendor/. Needs npm.
# Usage: scripts/vendor.sh [VERSION]    (by default the latest)
set -eu
into="$(cd "$(dirname "$0")/.." && pwd)/webui/static/vendor/dagre"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"
tar -xzf "$(npm pack --silent "@dagrejs/dagre@${1:-latest}")"
mkdir -p "$into"
# The source map is not shipped, so a browser's tools must not be sent to look for it.
grep -v '^//# sourceMappingURL=' package/dist/dagre.esm.js > "$into/dagre.js"
cp package/LICENSE package/dist/dagre.esm.js.LEGAL.txt "$into/"
node -p 'require("./package/package.json").version' > "$into/VERSION"
