# shellcheck shell=bash
# Jobs that run in the background and end with their script, and phases that are timed.

running_jobs=()

# start_job COMMAND…: sets `job` to the process id. The command may be a function, but sees only exported variables.
# It gets a session of its own, so that stop_jobs reaches all that it starts.
start_job() {
  setsid env --default-signal=INT,QUIT bash -c "$(declare -f)"$'\n''set -euo pipefail; "$@"' job "$@" </dev/null &
  job=$!
  running_jobs+=("$job")
}

# wait_for_job PID: has the job's exit status.
wait_for_job() {
  local index status=0
  wait "$1" || status=$?
  for index in "${!running_jobs[@]}"; do
    [ "${running_jobs[index]}" != "$1" ] || unset "running_jobs[index]"
  done
  return $status
}

# For a trap on EXIT. lblab takes some seconds to remove its lab, and must have the engine until then.
stop_jobs() {
  local pid deadline=$((SECONDS + 60))
  for pid in "${running_jobs[@]}"; do kill -TERM -- "-$pid" 2>/dev/null || true; done
  for pid in "${running_jobs[@]}"; do
    while kill -0 -- "-$pid" 2>/dev/null; do
      [ $SECONDS -lt $deadline ] || { kill -KILL -- "-$pid" 2>/dev/null || true; break; }
      sleep 0.2
    done
  done
  running_jobs=()
}

# Within a job: from here on it gets only the CPU time that nothing else wants.
lower_priority() {
  renice --priority 19 --pid $$ >/dev/null
  # Where the kernel shares the cores out by session, a process's own priority counts only within its session.
  { echo 19 >/proc/self/autogroup; } 2>/dev/null || true
}

# Prints the clock ticks that the machine's cores have spent so far: busy ones, then all.
cpu_ticks() { awk '$1 == "cpu" { busy = $2 + $3 + $4 + $7 + $8; printf "%.0f %.0f\n", busy, busy + $5 + $6 + $9 }' /proc/stat; }

# phase NAME COMMAND…: adds the command's verdict and time to the file $PHASES. A failure does not end the script, so
# that one run shows every failure. report_phases then fails.
phase() {
  local started=$SECONDS status verdict=passed busy_before all_before busy all
  read -r busy_before all_before < <(cpu_ticks)
  say "$1"
  # An `if` around the command would switch off errexit inside the functions it calls.
  set +e
  (set -e; "${@:2}")
  status=$?
  set -e
  [ $status = 0 ] || verdict=FAILED
  read -r busy all < <(cpu_ticks)
  printf '%s after %4d s, with the cores %3d%% busy: %s\n' "$verdict" $((SECONDS - started)) \
    $((100 * (busy - busy_before) / (all - all_before + 1))) "$1" >>"$PHASES"
  say "$1: $verdict after $((SECONDS - started)) s"
}

report_phases() {
  local line
  while IFS= read -r line; do say "$line"; done <"$PHASES"
  say "$SECONDS s in all"
  ! grep --quiet '^FAILED' "$PHASES"
}
