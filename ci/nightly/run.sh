#!/usr/bin/env bash
# The tests that need another long build, or many labs. docs/ci.md says what each shows.
# Usage: ci/lab nightly [NAME…]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=ci/images/common.sh
. "$here/../images/common.sh"

names=(upstream versions lifecycle controllers metallb networks charts rehearsals ingresses faults optimised
  archive editors tutorial dependencies)
[ $# -gt 0 ] || set -- "${names[@]}"
for name in "$@"; do
  [[ $name != *' '* && " ${names[*]} " = *" $name "* ]] || { say "the nightly tests are: ${names[*]}"; exit 2; }
done
# The newest version of Azure's controller that lblab knows is the newest that it has a recording of.
AZURE=$(find "$here/../../tests/controllers" -name 'azure-*.jsonl' | sort -V | tail -n 1 | sed 's/.*azure-v//; s/.jsonl$//')
export AZURE
status=0
for name in "$@"; do
  started=$SECONDS
  if "$here/$name.sh" "$PWD/lblab-out/nightly/$name"; then verdict=passed; else status=$? verdict=FAILED; fi
  say "nightly $name: $verdict after $((SECONDS - started)) s"
done
exit $status
