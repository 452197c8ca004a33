#!/usr/bin/env bash
# Rebuilds the explorer's copy of CodeMirror, and the file of its licences. Needs Node.js and npm.
# package.json pins the indirect dependencies too, so the result is the same, byte for byte, without a lock file.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
vendor=$here/../../src/ifthen/explorer/static/vendor
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$here/package.json" "$here/exports.js" "$scratch"
cd "$scratch"

npm install --silent --no-package-lock --ignore-scripts
node_modules/.bin/esbuild exports.js --bundle --minify --format=esm --log-level=warning --outfile="$vendor/codemirror.js" \
    --banner:js='// CodeMirror 6, built by tools/codemirror/build.sh. Its licences are in LICENSE.txt beside this file.'
node -p 'Object.entries(require("./package.json").dependencies).map((pair) => pair.join(" ")).join("\n")' |
    while read -r name version; do
        printf '==== %s %s ====\n\n' "$name" "$version"
        cat "node_modules/$name/LICENSE"
        echo
    done >"$vendor/LICENSE.txt"
