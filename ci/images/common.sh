# shellcheck shell=bash
# Progress lines, and downloads that are made once.

# shellcheck disable=SC2034 # The scripts that source this file use it.
DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

has() { command -v "$1" >/dev/null; }

say() { printf 'lab: %s\n' "$*" >&2; }

# Exit code 3 is lblab's "the lab could not be set up".
die() {
  say "$*"
  exit 3
}

# reach_the_network "$@": ci/lab may have put this script into its engine's namespace, which has no route out.
reach_the_network() {
  [ -z "${LBLAB_OUTER_NETWORK:-}" ] ||
    exec env --unset=LBLAB_OUTER_NETWORK nsenter --net="$LBLAB_OUTER_NETWORK" bash "$0" "$@"
}

# quietly COMMAND…: shows the command's output only if it fails.
quietly() {
  local log status
  log=$(mktemp)
  # An `if` around the command would switch off errexit inside the functions it calls.
  set +e
  (set -e; "$@") >"$log" 2>&1
  status=$?
  set -e
  [ "$status" = 0 ] || tail -n 40 "$log" >&2
  rm -f "$log"
  [ "$status" = 0 ] || die "$1 failed with status $status"
}

# together COMMAND…: runs them side by side, each a string of words, and fails when all have ended if one did.
together() {
  local command child children=() status=0
  for command in "$@"; do
    $command &
    children+=($!)
  done
  for child in "${children[@]}"; do wait "$child" || status=$?; done
  return $status
}

# cached FOLDER KEY WHAT COMMAND…: fills FOLDER by running `COMMAND… FOLDER`, unless that was done for the same KEY.
cached() {
  local folder=$1 key=$2 what=$3 started=$SECONDS
  mkdir -p "$(dirname "$folder")"
  (
    flock 9
    [ "$(cat "$folder.key" 2>/dev/null)" != "$key" ] || exit 0
    say "$what"
    rm -rf "$folder" "$folder.key"
    quietly "${@:4}" "$folder"
    printf '%s' "$key" >"$folder.key"
    say "$what: done in $((SECONDS - started)) s"
  ) 9>"$folder.lock"
}

# from_conda FOLDER PACKAGE…
from_conda() {
  cached "$1" "${*:2}" "fetching ${*:2} from conda-forge" conda_create "${@:2}"
}

conda_create() {
  has micromamba || die "micromamba is needed: https://mamba.readthedocs.io"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "${*: -1}" "${@:1:$#-1}"
}
