#!/usr/bin/env bash
# The tests that need another long build, or many labs. docs/ci.md says what each shows.
# Usage: ci/lab nightly [upstream] [versions] [lifecycle]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=ci/images/common.sh
. "$here/../images/common.sh"

[ $# -gt 0 ] || set -- upstream versions lifecycle
for name in "$@"; do
  [[ $name =~ ^(upstream|versions|lifecycle)$ ]] || { say "the nightly tests are upstream, versions and lifecycle"; exit 2; }
done
status=0
for name in "$@"; do
  started=$SECONDS
  if "$here/$name.sh" "$PWD/lblab-out/nightly/$name"; then verdict=passed; else status=$? verdict=FAILED; fi
  say "nightly $name: $verdict after $((SECONDS - started)) s"
done
exit $status
