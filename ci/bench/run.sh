#!/usr/bin/env bash
# Every figure is a ratio to a baseline measured in the same run. docs/performance.md has the methods.
# Usage: ci/lab bench [verdict] [suite] [balancer] [growth] [repository] [rehearsal] [chart]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=ci/images/common.sh
. "$here/../images/common.sh"
# shellcheck source=ci/bench/labs.sh
. "$here/labs.sh"
# shellcheck source=ci/bench/balancer.sh
. "$here/balancer.sh"
# shellcheck source=ci/bench/inputs.sh
. "$here/inputs.sh"
# shellcheck source=ci/bench/growth.sh
. "$here/growth.sh"
# shellcheck source=ci/bench/repository.sh
. "$here/repository.sh"
# shellcheck source=ci/bench/rehearsal.sh
. "$here/rehearsal.sh"
# shellcheck source=ci/bench/chart.sh
. "$here/chart.sh"

work=$(mktemp -d)
touch "$work/ratios"
undo=()
clean_up() {
  local command
  for command in "${undo[@]}"; do eval "$command" >/dev/null 2>&1 || true; done
  rm -rf "$work"
}
trap clean_up EXIT
cd "$work"

since() { awk -v start="$1" -v now="$EPOCHREALTIME" 'BEGIN { printf "%.3f\n", now - start }'; }
# The middle line, by the number that starts it.
median() { sort -g | awk '{ all[NR] = $0 } END { print all[int((NR + 1) / 2)] }'; }
quotient() { awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f\n", a / b }'; }

# succeed PROGRAM ARGUMENT…: ends the benchmarks if it fails. `quietly` would add processes to the measured time.
succeed() {
  local status=0
  command "$@" >"$work/output" 2>&1 || status=$?
  [ $status != 0 ] || return 0
  tail -n 40 "$work/output" >&2
  die "$* failed with status $status"
}

# ratio NAME OURS BASELINE UNIT
ratio() {
  say "$1: $2 beside $3 $4"
  echo "$1 $(quotient "$2" "$3")" >>"$work/ratios"
}

[ $# -gt 0 ] || set -- verdict suite balancer growth repository rehearsal chart
for name in "$@"; do
  declare -F "bench_$name" >/dev/null || die "the benchmarks are verdict, suite, balancer, growth, repository, rehearsal and chart"
  "bench_$name"
done
cat "$work/ratios"
