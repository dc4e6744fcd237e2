#!/usr/bin/env bash
# Downloads and compiles what the images from packages hold, side by side. Needs the network, and no Docker.
# Usage: fetch.sh CACHE [programs] [kubernetes=VERSION] [cert-manager=VERSION] [azure=VERSION] [metallb] [defaults]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=$1/packages
# shellcheck source=ci/images/common.sh
. "$here/common.sh"
reach_the_network "$@"
# shellcheck source=ci/images/versions.env
. "$here/versions.env"

debian_packages="$(paste -sd, "$here/tools.packages"),systemd,systemd-sysv,dbus,containerd,runc,crun,\
containernetworking-plugins,iptables,ethtool,mount,kmod,procps,libcap2-bin,etcd-server,pebble,haproxy,nginx,\
libnginx-mod-stream,docker-registry"
launcher=$here/../launcher
module=github.com/cert-manager/cert-manager
# ci/lint vets with these too, and so finds the packages compiled.
go_flags=(-trimpath -gcflags=all=-dwarf=false -ldflags '-s -w')
export CGO_ENABLED=0

bootstrap_debian() {
  has mmdebstrap || die "mmdebstrap is needed: apt-get install mmdebstrap"
  [ -e "$DEBIAN_KEYRING" ] || die "Debian's keys are needed: apt-get install debian-archive-keyring"
  mkdir "$1"
  mmdebstrap --keyring="$DEBIAN_KEYRING" --variant=minbase --include="$debian_packages" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' trixie "$1/root.tar"
}

# Another version than the launcher's own gets the libraries that it was released with.
require_version() {
  local its_go_mod
  rm go.mod go.sum
  go mod init "$module/lblab-launcher"
  go mod edit -require "$module@v$1"
  its_go_mod=$(go list -mod=mod -m -f '{{.GoMod}}' "$module")
  grep '^replace ' "$its_go_mod" >>go.mod || true
}

# build_cert_manager VERSION FOLDER
build_cert_manager() {
  local crd
  mkdir "$2"
  cp -r "$launcher" "$2/source"
  cd "$2/source"
  if [ "$1" != "$CERT_MANAGER" ]; then
    require_version "$1"
    export GOFLAGS="${GOFLAGS:-$(go env GOFLAGS)} -mod=mod"
  fi
  go build "${go_flags[@]}" -o "$2/launcher" .
  "$cache/controller-gen/controller-gen" crd:maxDescLen=0 "output:dir=$2/crds" \
    "paths=$module/pkg/apis/acme/v1" "paths=$module/pkg/apis/certmanager/v1"
  # Before 1.19 the types say neither that they have a status subresource, nor that a ClusterIssuer has no namespace.
  for crd in "$2"/crds/*.yaml; do
    grep -q '^    subresources:' "$crd" || echo '    subresources: {status: {}}' >>"$crd"
  done
  sed -i 's/^  scope: Namespaced/  scope: Cluster/' "$2"/crds/*_clusterissuers.yaml
}

build_controller_gen() {
  GOBIN=$1 go install "${go_flags[@]}" "sigs.k8s.io/controller-tools/cmd/controller-gen@v$CONTROLLER_GEN"
}

# assemble_chart VERSION FOLDER
assemble_chart() {
  cp -r "$here/chart" "$2"
  cp -r "$cache/cert-manager-$1/crds" "$2/definitions"
  printf 'version: v%s\nappVersion: v%s\n' "$1" "$1" >>"$2/Chart.yaml"
}

contents() { (cd "$1" && find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum); }

fetch_debian() { cached "$cache/debian" "$debian_packages" "bootstrapping Debian 13" bootstrap_debian; }
fetch_conda() { from_conda "$cache/conda" "traefik=$TRAEFIK" "vault=$VAULT" "coredns=$COREDNS"; }
fetch_kubernetes() { from_conda "$cache/kubernetes-$1" kubernetes-{server,node,client}"=$1"; }

fetch_cert_manager() {
  local key
  has go || die "Go is needed: https://go.dev/dl"
  key="$(contents "$launcher") $CONTROLLER_GEN"
  cached "$cache/controller-gen" "$CONTROLLER_GEN" "compiling controller-gen" build_controller_gen
  cached "$cache/cert-manager-$1" "$key" "compiling cert-manager $1 (minutes)" build_cert_manager "$1"
  cached "$cache/chart-$1" "$key $(contents "$here/chart")" "assembling its chart" assemble_chart "$1"
}

build_azure_controller() {
  GOBIN=$2 go install -trimpath -ldflags '-s -w' "sigs.k8s.io/cloud-provider-azure/cmd/cloud-controller-manager@v$1"
}

fetch_azure() {
  has go || die "Go is needed: https://go.dev/dl"
  cached "$cache/azure-$1" "$1" "compiling Azure's cloud controller $1 (minutes)" build_azure_controller "$1"
}

# build_metallb FOLDER: its two programs, and our chart with the CRDs that its types give.
build_metallb() {
  local its_module=go.universe.tf/metallb
  GOBIN=$1/bin go install "${go_flags[@]}" "$its_module/"{controller,speaker}"@v$METALLB"
  mkdir "$1/types"
  cd "$1/types"
  export GOFLAGS="${GOFLAGS:-$(go env GOFLAGS)} -mod=mod"
  go mod init types
  go get "$its_module/api/v1beta1@v$METALLB"
  "$cache/controller-gen/controller-gen" crd:maxDescLen=0 "output:dir=$1/crds" \
    "paths=$its_module/api/v1beta1" "paths=$its_module/api/v1beta2"
}

assemble_metallb_chart() {
  cp -r "$here/metallb-chart" "$1"
  cp -r "$cache/metallb/crds" "$1/definitions"
  printf 'version: %s\nappVersion: v%s\n' "$METALLB" "$METALLB" >>"$1/Chart.yaml"
}

fetch_metallb() {
  has go || die "Go is needed: https://go.dev/dl"
  cached "$cache/controller-gen" "$CONTROLLER_GEN" "compiling controller-gen" build_controller_gen
  cached "$cache/metallb" "$METALLB $CONTROLLER_GEN" "compiling MetalLB $METALLB (minutes)" build_metallb
  cached "$cache/metallb-chart" "$METALLB $(contents "$here/metallb-chart")" "assembling its chart" assemble_metallb_chart
}

jobs=()
for part in "${@:2}"; do
  case $part in
  programs) jobs+=(fetch_debian fetch_conda) ;;
  kubernetes=*) jobs+=("fetch_kubernetes ${part#*=}") ;;
  cert-manager=*) jobs+=("fetch_cert_manager ${part#*=}") ;;
  azure=*) jobs+=("fetch_azure ${part#*=}") ;;
  metallb) jobs+=(fetch_metallb) ;;
  defaults) jobs+=("fetch_kubernetes $KUBERNETES" "fetch_cert_manager $CERT_MANAGER") ;;
  *) die "fetch.sh does not know the part $part" ;;
  esac
done
together "${jobs[@]}"
