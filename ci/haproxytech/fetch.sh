#!/usr/bin/env bash
# Compiles HAProxy Technologies' ingress controller from its Go module. Needs the network, and no Docker.
# Usage: fetch.sh CACHE RECIPES VERSION, where RECIPES is the folder that holds `images`.
set -euo pipefail
cache=$1/packages
version=$3
# shellcheck source=ci/images/common.sh
. "$2/images/common.sh"
reach_the_network "$@"

module=github.com/haproxytech/kubernetes-ingress

# `go install` asks for the module's list of versions, which a proxy may lack. A module that requires it needs no list.
compile() {
  mkdir "$1"
  cd "$1"
  go mod init lblab-haproxytech
  go mod edit -require "$module@v$version"
  CGO_ENABLED=0 go build -mod=mod -trimpath -gcflags=all=-dwarf=false -ldflags '-s -w' -o haproxy-ingress-controller "$module"
}

has go || die "Go is needed: https://go.dev/dl"
cached "$cache/haproxytech-$version" "$version" "compiling HAProxy Technologies' controller $version (minutes)" compile
