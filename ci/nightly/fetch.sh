#!/usr/bin/env bash
# What upstream.sh needs from the network: Helm 3, and a stand-in for debian:trixie-slim.
# Usage: fetch.sh FOLDER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=ci/images/common.sh
. "$here/../images/common.sh"
reach_the_network "$@"

packages=$(paste -sd' ' "$here/../images/tools.packages")

# The engine has no route out, so apt in this image installs from a folder of its own.
bootstrap_debian() {
  mkdir "$1"
  cat >"$1/use-a-folder" <<'SCRIPT'
#!/bin/bash
set -euo pipefail
read -ra packages <<<"$PACKAGES"
mkdir -p "$1/debs/partial"
apt-get install --yes --download-only -o "Dir::Cache::Archives=$1/debs" "${packages[@]}"
(cd "$1/debs" && dpkg-scanpackages . >Packages)
rm -rf "$1"/etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/debs ./' >"$1/etc/apt/sources.list"
SCRIPT
  chmod +x "$1/use-a-folder"
  PACKAGES=$packages mmdebstrap --keyring="$DEBIAN_KEYRING" --variant=minbase \
    --customize-hook="APT_CONFIG=\$MMDEBSTRAP_APT_CONFIG $(printf %q "$1/use-a-folder") \"\$1\"" trixie "$1/root.tar"
}

fetch_debian() { cached "$folder/debian" "$packages" "bootstrapping a stand-in for Debian's image" bootstrap_debian; }
fetch_helm() { from_conda "$folder/helm" kubernetes-helm=3.19.0; }

folder=$1
together fetch_debian fetch_helm
