#!/usr/bin/env bash
# The catalogue on the oldest versions, the hairpin on every other, and an upgrade. Each run goes on after a failure.
# Usage: versions.sh OUT
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=$1
# shellcheck source=ci/images/common.sh
. "$here/../images/common.sh"
# shellcheck source=ci/images/versions.env
. "$here/../images/versions.env"

read -ra kubernetes <<<"$ALL_KUBERNETES"
read -ra cert_manager <<<"$ALL_CERT_MANAGER"
status=0

# run NAME ARGS…
run() {
  say "$1"
  lblab run --out "$out/$1" "${@:2}" || { status=$?; say "$1 FAILED"; }
}

# Old goes with old. The shorter list ends with its newest.
for ((index = 0; index < ${#kubernetes[@]} || index < ${#cert_manager[@]}; index++)); do
  pair=("${kubernetes[index]:-${kubernetes[-1]}}" "${cert_manager[index]:-${cert_manager[-1]}}")
  versions=(--kubernetes "${pair[0]}" --cert-manager "${pair[1]}")
  if [ $index = 0 ]; then
    run "catalogue-${pair[0]}-${pair[1]}" builtin: "${versions[@]}"
  else
    run "hairpin-${pair[0]}-${pair[1]}" builtin:digitalocean/hairpin.feature "${versions[@]}" \
      --name '^The self check bypasses|^The hostname annotation keeps'
  fi
done
run upgrade "$here/../../examples/cert-manager-upgrade"
exit $status
