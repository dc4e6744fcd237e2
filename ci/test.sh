#!/usr/bin/env bash
# What `ci/lab test` runs when it has no arguments: the tests of `cargo test`, in an order that overlaps their waiting.
# It leaves a few of the catalogue's scenarios to `ci/lab nightly`. docs/ci.md says which, and has the schedule.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/images/common.sh
. ci/images/common.sh
# shellcheck source=ci/lib/jobs.sh
. ci/lib/jobs.sh

cargo_test() { cargo test --locked --offline --no-fail-fast "$@"; }

# All that has no place of its own below, so that a new target runs without being listed.
other_targets() {
  local names targets status=0
  names=$(cargo metadata --offline --no-deps --format-version 1 | jq --raw-output '
    [.packages[].targets[] | select(.kind == ["test"]).name]
    - ["assertions", "charts", "explain", "features", "lifecycle", "rehearse", "verdicts"] | .[]')
  mapfile -t targets <<<"$names"
  cargo_test --lib --examples "${targets[@]/#/--test=}" || status=$?
  cargo_test --doc || status=$?
  return $status
}

# with_own_cache TARGET: for a target that needs its warm labs to itself. A run takes any warm lab of its cache that
# fits, and locks the others for a moment. The note of the kernel's settings is about the machine, and stays shared.
with_own_cache() {
  local name own=$LBLAB_CACHE/$1
  mkdir -p "$own" "$LBLAB_CACHE/packages"
  for name in packages kernel-settings.json kernel-settings.lock; do
    ln --symbolic --force --no-dereference "../$name" "$own/$name"
  done
  export LBLAB_CACHE=$own
  # A signal ends the test before it can remove its lab.
  trap 'lblab down' EXIT
  cargo_test --test "$1"
}

# A warm lab serves only the program that is its agent, so these targets name the same program.
assertions_and_charts() {
  LBLAB_AGENT=$(command -v lblab)
  # Another run and Clippy keep the pressure high here, and these scenarios expect timeouts.
  export LBLAB_AGENT LBLAB_MAX_CPU_PRESSURE=100
  lab=$(lblab up --format json | jq --raw-output .name)
  trap 'lblab down "$lab"' EXIT
  cargo_test --test assertions --test charts --test explain
}

# In a job, so that a signal is not held back until the command has ended.
alone() {
  start_job "$@"
  wait_for_job "$job"
}

# beside COMMAND…: runs it in the background until `collect`, which prints its output in one piece.
beside() {
  start_job "$@" >"$work/beside.log" 2>&1
  background=$job
}

collect() {
  wait_for_job "$background"
  cat "$work/beside.log"
  rm "$work/beside.log"
}

clean_up() {
  stop_jobs
  [ ! -e "$work/beside.log" ] || (cat "$work/beside.log") || true
  rm -rf "$work"
}

work=$(mktemp -d)
export PHASES=$work/phases
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

beside phase "the images" lblab images node tools pebble
alone phase "unit tests, doc tests and the other targets" other_targets
collect

# It compares the whole engine before and after, so no other lab may run.
alone phase "tests/lifecycle" cargo_test --test lifecycle

# Each side has one lab at a time, and mostly waits.
beside phase "tests/verdicts" with_own_cache verdicts
alone phase "tests/assertions, tests/charts and tests/explain" assertions_and_charts
alone phase "tests/rehearse" with_own_cache rehearse
collect

# This keeps two labs and the cores busy. More load would fail sound scenarios with timeouts.
alone phase "the catalogue on the default cluster and on loopback" \
  cargo_test --test features -- --skip '[custom cluster]' --skip own/grace-period::

report_phases
