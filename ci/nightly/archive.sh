#!/usr/bin/env bash
# Makes a release's archive, serves it on loopback, and runs the action's script with it and with no Rust.
# Usage: archive.sh OUT. LBLAB_ARCHIVE_PROFILE names another Cargo profile than release.
set -euo pipefail
out=$1
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=ci/images/common.sh
. "$root/ci/images/common.sh"
# shellcheck source=ci/lib/jobs.sh
. "$root/ci/lib/jobs.sh"

work=$(mktemp -d)
trap 'stop_jobs; rm -rf "$work"' EXIT

# wait_for_line FILE PATTERN: prints the part of the line that matches.
wait_for_line() {
  local deadline=$((SECONDS + 60))
  until grep --no-messages --only-matching "$2" "$1"; do
    [ $SECONDS -lt $deadline ] || die "the server did not start: $(cat "$1")"
    sleep 0.2
  done
}

archive=$(CARGO_NET_OFFLINE=true "$root/ci/archive" "$work/served" "${LBLAB_ARCHIVE_PROFILE:-release}")
(cd "$work/served" && sha256sum --check ./*.sha256)
start_job python3 -u -m http.server 0 --bind 127.0.0.1 --directory "$work/served" >"$work/http.log" 2>&1
port=$(wait_for_line "$work/http.log" ' port [0-9]*')
port=${port##* }

say "the program resolves names in a root folder that has no library"
mkdir -p "$work/empty/etc"
tar --extract --file "$archive" --directory "$work/empty" --strip-components 1
[[ -s $work/empty/LICENSE && -s $work/empty/THIRD-PARTY-LICENSES ]] || die "the archive lacks a licence"
echo "127.0.0.1 in-hosts.test" >"$work/empty/etc/hosts"
echo "nameserver 127.0.0.153" >"$work/empty/etc/resolv.conf"
start_job dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces \
  --listen-address=127.0.0.153 --local=/test/ --host-record=in-dns.test,127.0.0.1 >"$work/dns.log" 2>&1
wait_for_line "$work/dns.log" started >/dev/null
probe() { chroot "$work/empty" /lblab probe "http://$1:$port/" --as azure; }
probe in-hosts.test
probe in-dns.test
! probe absent.test || die "a name that does not exist was reached"

# A runner has the action's scripts, a repository of its own and no Rust.
mkdir -p "$work"/{action,no-rust,repository}
cp --recursive "$root/ci" "$work/action"
for program in cargo rustc rustup lblab; do
  printf '#!/bin/sh\necho "%s was called, and not the archive" >&2\nexit 3\n' $program >"$work/no-rust/$program"
  chmod +x "$work/no-rust/$program"
done
LBLAB_ARCHIVE_SHA256=$(cat "$archive.sha256")
export LBLAB_ARCHIVE=http://127.0.0.1:$port/${archive##*/} LBLAB_ARCHIVE_SHA256
# Each run makes another archive, which would stay in the cache.
trap 'stop_jobs; rm -rf "$work" "${LBLAB_CACHE:?}/archives/${LBLAB_ARCHIVE_SHA256%% *}"{,.key,.lock}' EXIT
unset LBLAB_AGENT
cd "$work/repository"

# action VARIABLE=VALUE…: the checkout is hidden, since the program must hold all that it needs.
action() {
  # shellcheck disable=SC2016 # The inner shell expands them.
  unshare --mount sh -c 'mount -t tmpfs hidden "$0" && exec env "$@"' "$root" \
    "PATH=$work/no-rust:$PATH" "$@" "$work/action/ci/action"
}

"$work/empty/lblab" init .
git init --quiet
git add --all
git -c user.name=lblab -c user.email=lblab@example.test commit --quiet --message "Add a suite"
action COMMAND=check PATHS=scenarios/shop.yaml FROM=HEAD
action COMMAND=rehearse PATHS=scenarios/shop.yaml BASE=HEAD

status=0
action COMMAND=run PATHS=features || status=$?
mkdir -p "$out"
cp --recursive lblab-out/. "$out"
exit $status
