#!/usr/bin/env bash
# Downloads and compiles what the images from packages hold. Needs the network, and no Docker.
# Usage: fetch.sh CACHE
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=$1/packages
# shellcheck source=ci/images/common.sh
. "$here/common.sh"
# shellcheck source=ci/images/versions.env
. "$here/versions.env"

debian_packages="$(paste -sd, "$here/tools.packages"),systemd,systemd-sysv,dbus,containerd,runc,\
containernetworking-plugins,iptables,ethtool,mount,kmod,procps,etcd-server,pebble,haproxy,nginx,libnginx-mod-stream,\
docker-registry"

bootstrap_debian() {
  command -v mmdebstrap >/dev/null || die "mmdebstrap is needed: apt-get install mmdebstrap"
  mkdir "$1"
  mmdebstrap --variant=minbase --include="$debian_packages" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' trixie "$1/root.tar"
}

build_cert_manager() {
  command -v go >/dev/null || die "Go is needed: https://go.dev/dl"
  mkdir "$1"
  cd "$here/../launcher"
  export CGO_ENABLED=0
  go build -trimpath -ldflags '-s -w' -o "$1/launcher" .
  GOBIN=$1 go install -trimpath "sigs.k8s.io/controller-tools/cmd/controller-gen@v$CONTROLLER_GEN"
  "$1/controller-gen" crd "output:dir=$1/crds" paths=github.com/cert-manager/cert-manager/pkg/apis/{acme,certmanager}/v1
}

assemble_chart() {
  cp -r "$here/chart" "$1"
  cp -r "$cache/cert-manager/crds" "$1/crds"
}

contents() { (cd "$1" && find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum); }

from_conda "$cache/conda" "kubernetes-server=$KUBERNETES" "kubernetes-node=$KUBERNETES" \
  "kubernetes-client=$KUBERNETES" "traefik=$TRAEFIK" "vault=$VAULT" "coredns=$COREDNS"
cached "$cache/debian" "$debian_packages" "bootstrapping Debian 13" bootstrap_debian
launcher=$(contents "$here/../launcher")
cached "$cache/cert-manager" "$launcher $CONTROLLER_GEN" "compiling cert-manager $CERT_MANAGER (minutes)" build_cert_manager
cached "$cache/chart" "$launcher $(contents "$here/chart")" "assembling cert-manager's chart" assemble_chart
