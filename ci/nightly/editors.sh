#!/usr/bin/env bash
# What `lblab init` writes for editors, against Cucumber's real language server.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=ci/images/common.sh
. "$root/ci/images/common.sh"
reach_the_network "$@"

has npm || die "Node.js 20 or newer is needed, with npm: https://nodejs.org"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$root"/ci/editors/{package.json,package-lock.json,server.test.mjs} "$work"
cd "$work"
# The server looks for its grammars in its own node_modules, so the lock file has the shallow layout. It needs none of
# the optional packages, which are native code.
quietly npm ci --install-strategy=shallow --omit=optional --ignore-scripts --no-audit --no-fund
CHECKOUT=$root node --test --test-reporter=spec --test-timeout=600000 server.test.mjs
