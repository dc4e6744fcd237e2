#!/usr/bin/env bash
# Fills a registry with images from packages under the official names, and with our charts as cert-manager's and MetalLB's.
# Usage: stand-ins.sh HOST:PORT DEBIAN_TAR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
registry=$1
# shellcheck source=ci/images/common.sh
. "$here/../images/common.sh"
# shellcheck source=ci/images/versions.env
. "$here/../images/versions.env"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

push() {
  docker push --quiet "$1"
  docker rmi "$1"
}

# Official images are lists of several platforms, of which an engine pulls one.
publish() {
  local official
  official=$(lblab images --list --images upstream --mirror "$registry" "$1")
  docker tag "$(lblab images "$1")" "$official-here"
  tar -C "$here" -c stand-ins.sh | docker import --platform linux/s390x - "$official-elsewhere"
  push "$official-here"
  push "$official-elsewhere"
  docker manifest create --amend --insecure "$official" "$official"-{here,elsewhere}
  docker manifest push --purge --insecure "$official"
}

# As the official images of the cloud controllers are: no shell, and not root.
publish_azure() {
  local official=$registry/mcr.microsoft.com/oss/v2/kubernetes/azure-cloud-controller-manager:v$AZURE
  tar -C "$LBLAB_CACHE/packages/azure-$AZURE" -c cloud-controller-manager |
    docker import --change 'USER 65532' --change 'ENTRYPOINT ["/cloud-controller-manager"]' - "$official"
  push "$official"
}

publish_each() { for component in "$@"; do publish "$component"; done; }

docker import "$2" "$registry/docker.io/library/debian:trixie-slim"
push "$registry/docker.io/library/debian:trixie-slim"
# The first to be pushed carries the layer that they share.
publish pebble
together "publish node" "publish_each vault traefik nginx haproxy controller webhook cainjector acmesolver"
publish_each metallb-controller metallb-speaker
publish_azure
helm package --destination "$work" "$LBLAB_CACHE/packages/chart-$CERT_MANAGER"
helm push --plain-http "$work"/cert-manager-*.tgz "oci://$registry/quay.io/jetstack/charts"
helm package --destination "$work" "$LBLAB_CACHE/packages/metallb-chart"
helm push --plain-http "$work"/metallb-*.tgz "oci://$registry/quay.io/metallb/chart"
