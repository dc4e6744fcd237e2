#!/usr/bin/env bash
# Turns what fetch.sh left in CACHE into the images lblab.test/NAME:TAG. Needs Docker, and no network.
# Usage: build.sh CACHE TAG
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=$1/packages
tag=$2
# shellcheck source=ci/images/common.sh
. "$here/common.sh"
# shellcheck source=ci/images/versions.env
. "$here/versions.env"

exec 9>"$cache/build.lock"
flock 9
# The node image is made last, so it stands for all of them.
if docker image inspect "lblab.test/node:$tag" >/dev/null 2>&1; then exit 0; fi

bin=$cache/conda/bin
work=$(mktemp -d)
builder=lblab-image-builder
remove_builder() { docker rm --force --volumes "$builder" >/dev/null 2>&1 || true; }
trap 'remove_builder; rm -rf "$work"' EXIT
remove_builder
search_path='ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin'
image() { echo "lblab.test/$1:$tag"; }

# launcher PART: an image that holds the launcher and nothing else, as cert-manager's official ones do.
launcher() {
  install -D "$cache/cert-manager/launcher" "$work/$1/usr/local/bin/$1"
  tar -C "$work/$1" -c . |
    docker import --change "$search_path" --change "ENTRYPOINT [\"$1\"]" --change 'USER 1000' - "$(image "$1")"
}

# on_debian IMAGE ENTRYPOINT [FOLDER]: Debian, with the folder's files laid over it.
on_debian() {
  docker create --name "$builder" --entrypoint true "$(image tools)"
  [ -z "${3:-}" ] || docker cp "$3/." "$builder:/"
  docker commit --change "ENTRYPOINT $2" "$builder" "$1"
  remove_builder
}

kubeadm_image() {
  "$bin/kubeadm" config images list --kubernetes-version "v$KUBERNETES" | grep "/$1:" | sed "s/etcd:.*/etcd:$ETCD/"
}

# kubeadm's names belong to the official images, so the stand-ins get them only inside the node.
kubeadm_parts=(kube-apiserver kube-controller-manager kube-scheduler kube-proxy coredns etcd pause)
pod_parts=(traefik nginx haproxy controller webhook cainjector acmesolver)

build_programs() {
  local part
  docker import --change "$search_path" "$cache/debian/root.tar" "$(image tools)"
  for part in kube-apiserver kube-controller-manager kube-scheduler kube-proxy coredns traefik vault; do
    install -D "$bin/$part" "$work/$part/usr/local/bin/$part"
    on_debian "$(image "$part")" "[\"$part\"]" "$work/$part"
  done
  for part in controller webhook cainjector acmesolver; do launcher "$part"; done
  for part in etcd pebble nginx haproxy; do on_debian "$(image "$part")" "[\"$part\"]"; done
  on_debian "$(image pause)" '["sleep","infinity"]'
}

build_node() {
  local root=$work/node part images=()
  install -D -t "$root/usr/local/bin" "$bin"/{kubeadm,kubelet,kubectl} "$here"/node/{entrypoint,preload}
  install -D -m 644 -t "$root/etc/systemd/system" "$here/node/kubelet.service"
  install -D -m 644 -t "$root/etc/containerd" "$here"/node/{config.toml,cni.template}
  sed -i "s|@PAUSE@|$(kubeadm_image pause)|" "$root/etc/containerd/config.toml"
  mkdir -p "$root/kind" "$root/etc/kubernetes/manifests"
  echo "v$KUBERNETES" >"$root/kind/version"
  for part in "${kubeadm_parts[@]}"; do echo "$(image "$part") $(kubeadm_image "$part")"; done >"$root/kind/aliases"
  for part in "${kubeadm_parts[@]}" "${pod_parts[@]}"; do images+=("$(image "$part")"); done

  docker create --name "$builder" --interactive --privileged --network none --volume /scratch "$(image tools)" preload
  docker cp "$root/." "$builder:/"
  docker save "${images[@]}" | docker start --attach --interactive "$builder"
  docker commit --change 'ENTRYPOINT ["/usr/local/bin/entrypoint","/sbin/init"]' --change 'CMD []' \
    --change 'ENV container=docker' --change 'STOPSIGNAL SIGRTMIN+3' "$builder" "$(image node)"
}

say "building the images of the programs"
quietly build_programs
say "building the node image"
quietly build_node
say "images built in $SECONDS s"
