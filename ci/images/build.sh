#!/usr/bin/env bash
# Turns what fetch.sh left in CACHE into images lblab.test/NAME:[VERSIONS-]DIGEST. Needs Docker, and no network.
# Usage: build.sh CACHE DIGEST [programs] [metallb] [cert-manager=VERSION] [kubernetes=VERSION]
# The last makes the node, which holds the images of the programs and of cert-manager, and so needs them named.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=$1/packages
digest=$2
# shellcheck source=ci/images/common.sh
. "$here/common.sh"
# shellcheck source=ci/images/versions.env
. "$here/versions.env"

exec 9>"$cache/build.lock"
flock 9

work=$(mktemp -d)
builder=lblab-image-builder
remove_builders() { docker ps --all --quiet --filter "name=^$builder" | xargs -r docker rm --force --volumes >/dev/null; }
trap 'remove_builders; rm -rf "$work"' EXIT
remove_builders

# A lab is short of CPU and not of memory, so its Go programs collect garbage less often.
environment='ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin GOGC=400'
cert_manager_parts=(controller webhook cainjector acmesolver)
# kubeadm's names belong to the official images, so the stand-ins get them only inside the node.
kubernetes_parts=(kube-apiserver kube-controller-manager kube-scheduler kube-proxy)
other_kubeadm_parts=(coredns etcd pause)

image() {
  case $1 in
  node) echo "lblab.test/$1:v$KUBERNETES-v$CERT_MANAGER-$digest" ;;
  kube-*) echo "lblab.test/$1:v$KUBERNETES-$digest" ;;
  controller | webhook | cainjector | acmesolver) echo "lblab.test/$1:v$CERT_MANAGER-$digest" ;;
  *) echo "lblab.test/$1:$digest" ;;
  esac
}

is_built() { docker image inspect "$(image "$1")" >/dev/null 2>&1; }

# on_debian PART [FILE]: Debian, with the part's program as its entry point. FILE is that program, if Debian lacks it.
on_debian() {
  local container=$builder-$1 entrypoint="[\"$1\"]" finish=(true)
  ! is_built "$1" || return 0
  case $1 in
  pause) entrypoint='["sleep","infinity"]' ;;
  # The official image's program has this capability, and so does not start in a container that lacks it.
  vault) finish=(setcap cap_ipc_lock=+ep /usr/local/bin/vault) ;;
  esac
  docker create --name "$container" --network none "$(image tools)" "${finish[@]}"
  [ -z "${2:-}" ] || docker cp --follow-link "$2" "$container:/usr/local/bin/$1"
  docker start --attach "$container"
  docker commit --change "ENTRYPOINT $entrypoint" --change 'CMD []' "$container" "$(image "$1")"
}

from_conda_on_debian() { on_debian "$1" "$cache/conda/bin/$1"; }
kubernetes_on_debian() { on_debian "$1" "$cache/kubernetes-$KUBERNETES/bin/$1"; }

etcd_on_debian() {
  install "$here/etcd" "$work/etcd"
  on_debian etcd "$work/etcd"
}

build_programs() {
  is_built tools || docker import --change "$environment" "$cache/debian/root.tar" "$(image tools)"
  together "from_conda_on_debian "{vault,traefik,coredns} etcd_on_debian "on_debian "{pebble,nginx,haproxy}
  on_debian pause
}

# They hold the launcher and nothing else, as cert-manager's official ones do, in one layer that they share.
build_cert_manager() {
  local part bin=$work/launcher/usr/local/bin
  install -D -t "$bin" "$cache/cert-manager-$CERT_MANAGER/launcher"
  for part in "${cert_manager_parts[@]}"; do ln -s launcher "$bin/$part"; done
  tar -C "$work/launcher" -cf "$work/launcher.tar" .
  for part in "${cert_manager_parts[@]}"; do
    docker import --change "$environment" --change "ENTRYPOINT [\"$part\"]" --change 'USER 1000' \
      "$work/launcher.tar" "$(image "$part")"
  done
}

# As the official images, each holds one program at its root.
build_metallb() {
  local part
  for part in controller speaker; do
    tar -C "$cache/metallb/bin" -c "$part" |
      docker import --change "$environment" --change "ENTRYPOINT [\"/$part\"]" - "$(image "metallb-$part")"
  done
}

build_node() {
  local root=$work/node bin=$cache/kubernetes-$KUBERNETES/bin official part images=()
  together "${kubernetes_parts[@]/#/kubernetes_on_debian }"
  official=$("$bin/kubeadm" config images list --kubernetes-version "v$KUBERNETES")
  install -D -t "$root/usr/local/bin" "$bin"/{kubeadm,kubelet,kubectl} "$here"/node/{entrypoint,preload}
  install -D -m 644 -t "$root/etc/systemd/system" "$here/node/kubelet.service"
  install -D -m 644 -t "$root/etc/containerd" "$here"/node/{config.toml,cni.template}
  install -D -m 644 -t "$root/kind/manifests" "$here/node/default-cni.yaml"
  sed -i "s|@PAUSE@|$(grep /pause: <<<"$official")|" "$root/etc/containerd/config.toml"
  mkdir -p "$root/etc/kubernetes/manifests"
  echo "v$KUBERNETES" >"$root/kind/version"
  for part in "${kubernetes_parts[@]}" "${other_kubeadm_parts[@]}"; do
    echo "$(image "$part") $(grep "/$part:" <<<"$official")" >>"$root/kind/aliases"
    images+=("$(image "$part")")
  done
  for part in traefik nginx haproxy "${cert_manager_parts[@]}"; do images+=("$(image "$part")"); done

  docker create --name "$builder" --interactive --privileged --network none --volume /scratch "$(image tools)" preload
  docker cp "$root/." "$builder:/"
  docker save "${images[@]}" | docker start --attach --interactive "$builder"
  docker commit --change 'ENTRYPOINT ["/usr/local/bin/entrypoint","/sbin/init"]' --change 'CMD []' \
    --change 'ENV container=docker' --change 'STOPSIGNAL SIGRTMIN+3' "$builder" "$(image node)"
}

# build LAST_PART WHAT FUNCTION: the part that the function makes last stands for all of them.
build() {
  local started=$SECONDS
  ! is_built "$1" || return 0
  say "building $2"
  quietly "$3"
  say "building $2: done in $((SECONDS - started)) s"
}

for part in "${@:3}"; do
  case $part in
  programs) build pause "the images of the programs" build_programs ;;
  metallb) build metallb-speaker "the images of MetalLB" build_metallb ;;
  cert-manager=*)
    CERT_MANAGER=${part#*=}
    build acmesolver "the images of cert-manager $CERT_MANAGER" build_cert_manager
    ;;
  kubernetes=*)
    KUBERNETES=${part#*=}
    build node "the node image of Kubernetes $KUBERNETES" build_node
    ;;
  *) die "build.sh does not know the part $part" ;;
  esac
done
