#!/usr/bin/env bash
# Runs the catalogue as most users will: on `--images upstream`, without root, through a Docker context, with 1,024
# open files and Helm 3. The images are stand-ins, and the engine is a new one that has none of them and no route out.
# Usage: upstream.sh OUT
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=$1
cache=$LBLAB_CACHE/upstream
# shellcheck source=ci/images/common.sh
. "$here/../images/common.sh"
# shellcheck source=ci/lib/engine.sh
. "$here/../lib/engine.sh"

registry=127.0.0.1:15000
# Debian's and Ubuntu's "nobody".
user=65534
home=$(mktemp -d)
registry_pid=''
has_engine=false

# start_registry [COMMAND…]: within that command, such as nsenter.
start_registry() {
  echo "{version: 0.1, storage: {filesystem: {rootdirectory: '$cache/registry'}}, http: {addr: '$registry'}}" \
    >"$cache/registry.yaml"
  "$@" docker-registry serve "$cache/registry.yaml" >"$cache/registry.log" 2>&1 7>&- 8>&- &
  registry_pid=$!
  "$@" curl --silent --fail --noproxy '*' --retry 20 --retry-connrefused --retry-delay 1 "http://$registry/v2/" >/dev/null
}

stop_registry() {
  [ -n "$registry_pid" ] || return 0
  kill "$registry_pid"
  wait "$registry_pid" || true
  registry_pid=''
}

clean_up() {
  stop_registry
  ! $has_engine || leave_engine
  rm -rf --one-file-system "$home" "$cache/docker"
}
trap clean_up EXIT

fill_registry() {
  trap stop_registry EXIT
  start_registry
  "$here/stand-ins.sh" "$registry" "$cache/debian/root.tar"
}

# The user cannot read root's folders, so it gets copies of the programs.
furnish_home() {
  local program
  install -D -t "$home/bin" "$cache/helm/bin/helm" "$(command -v lblab)" "$(command -v docker)" "$(command -v kind)"
  for program in haproxy nginx; do
    [ -d "$LBLAB_CACHE/apt/$program" ] || continue
    cp -r "$LBLAB_CACHE/apt/$program" "$home/$program"
    sed "s|$LBLAB_CACHE/apt|$home|g" "$home/$program/bin/$program" | install /dev/stdin "$home/bin/$program"
  done
  chown -R "$user:$user" "$home"
}

as_user() {
  "${in_engine[@]}" prlimit --nofile=1024: setpriv --reuid "$user" --regid "$user" --clear-groups \
    env --ignore-environment --chdir "$home" HOME="$home" PATH="$home/bin:/usr/sbin:/usr/bin" "$@" 7>&- 8>&-
}

mkdir -p "$cache"
"$here/fetch.sh" "$cache"
"$here/../images/fetch.sh" "$LBLAB_CACHE" "azure=$AZURE"
node=$(lblab images node)
cached "$cache/registry" "$node $AZURE $(cat "$cache/debian.key" "$here/stand-ins.sh" | sha256sum)" \
  "putting stand-ins on a registry" fill_registry

# As Docker 29 comes: with containerd's image store, and a soft limit of 1,024 open files.
rm -rf --one-file-system "$cache/docker"
has_engine=true
join_engine "$(printf '{"group": "%s", "features": {"containerd-snapshotter": true}, "default-ulimits": %s}' \
  "$user" "{\"nofile\": {\"Name\": \"nofile\", \"Soft\": 1024, \"Hard\": $(ulimit -Hn)}}")"
in_engine=(nsenter --target "$(engine_pid)" --net)
start_registry "${in_engine[@]}"
furnish_home
as_user docker context create lab --docker "host=$DOCKER_HOST" >/dev/null
as_user docker context use lab >/dev/null

status=0
as_user lblab doctor
as_user lblab run builtin: --images upstream --mirror "$registry" || status=$?
rm -rf "$out"
mkdir -p "$(dirname "$out")"
cp -r "$home/lblab-out" "$out"
[ $status = 0 ] || exit $status

# Only an image from a registry has a digest to be named by.
pinned=$(as_user docker image inspect --format '{{index .RepoDigests 0}}' \
  "$(as_user lblab images nginx --images upstream --mirror "$registry")")
sed "s|PINNED|$pinned|" "$here/digest.feature" >"$home/digest.feature"
as_user lblab run digest.feature --images upstream --mirror "$registry"

as_user lblab run builtin:azure --name 'without its host bits' --real-controllers --images upstream --mirror "$registry"

# What one lab has pulled, the next needs no registry for.
stop_registry
as_user lblab run builtin:digitalocean --name '^The hostname annotation keeps' --images upstream --mirror "$registry"
