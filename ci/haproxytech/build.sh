#!/usr/bin/env bash
# Puts what fetch.sh has compiled on top of the image that holds Debian's HAProxy. Needs Docker, and no network.
# Usage: build.sh CACHE RECIPES VERSION BASE IMAGE
set -euo pipefail
cache=$1/packages
version=$3
base=$4
image=$5
# shellcheck source=ci/images/common.sh
. "$2/images/common.sh"

exec 9>"$cache/build.lock"
flock 9
! docker image inspect "$image" >/dev/null 2>&1 || exit 0

# The controller looks for HAProxy where the official image has it.
container=$(docker create --network none "$base" ln --symbolic /usr/sbin/haproxy /usr/local/sbin/haproxy)
trap 'docker rm --force --volumes "$container" >/dev/null' EXIT

build() {
  docker cp "$cache/haproxytech-$version/haproxy-ingress-controller" "$container:/"
  docker start --attach "$container"
  docker commit --change 'ENTRYPOINT ["/haproxy-ingress-controller"]' --change 'CMD []' "$container" "$image"
}

say "building the image of HAProxy Technologies' controller"
quietly build
