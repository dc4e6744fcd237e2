# shellcheck shell=bash
# Installs the programs that a run needs and that the machine lacks. It starts no service.
: "${cache:?}"
# shellcheck source=ci/images/versions.env
. "$(dirname "${BASH_SOURCE[0]}")/../images/versions.env"

KIND=0.31.0
HELM=4.2.0
KUBECTL=1.34.3
FLUX=2.8.8

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# from_apt NEED:PACKAGE…: installs the package of each program, or absolute path, that is missing.
from_apt() {
  local pair missing=()
  for pair in "$@"; do
    [[ $pair = /* && -e ${pair%:*} ]] || has "${pair%:*}" || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  has apt-get || die "please install: ${missing[*]}"
  say "installing ${missing[*]} with apt"
  quietly apt_install "${missing[@]}"
}

apt_install() {
  refresh_apt
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
}

# One unreachable third-party source must not stop us: a package that is really missing fails in the next command.
refresh_apt() {
  [ -z "$(find "$cache/apt.refreshed" -mmin -30 2>/dev/null)" ] || return 0
  if as_root apt-get update; then touch "$cache/apt.refreshed"; fi
}

# unpacked_from_apt NAME: a program whose package of the same name would start a service if it were installed.
unpacked_from_apt() {
  has "$1" && return
  has apt-get || die "please install: $1"
  cached "$cache/apt/$1" 1 "unpacking $1 from apt" unpack_package "$1"
  PATH=$PATH:$cache/apt/$1/bin
}

# With the libraries that it needs and the machine lacks, and a script for each program that finds them.
unpack_package() {
  local folder=$2 names file libraries
  mkdir -p "$folder/bin"
  cd "$folder" || exit
  refresh_apt
  mapfile -t names < <(apt-get install --simulate --no-install-recommends "$1" | awk '$1 == "Inst" { print $2 }')
  apt-get download "$1" "${names[@]}"
  for file in *.deb; do dpkg --extract "$file" root; done
  rm -- *.deb
  libraries=$folder/root/usr/lib/$(uname -m)-linux-gnu:$folder/root/lib/$(uname -m)-linux-gnu
  for file in "$folder"/root/usr/{bin,sbin}/*; do
    [ -x "$file" ] || continue
    printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$libraries" "$file" >"bin/${file##*/}"
    chmod +x "bin/${file##*/}"
  done
}

http_get() { curl --fail --silent --show-error --location --connect-timeout 15 --max-time 600 "$@"; }

# download HOST/PATH SUFFIX FILE: fails if it cannot be had. One that differs from the checksum which is published
# beside it, under SUFFIX, ends the set-up.
download() {
  local url=${LBLAB_DOWNLOAD_MIRROR:-https:/}/$1 published actual
  published=$(http_get "$url$2") && http_get --output "$3.part" "$url" || return 1
  actual=$(sha256sum <"$3.part")
  if [ "${actual%% *}" != "${published%%[[:space:]]*}" ]; then
    rm "$3.part"
    die "$url does not have the SHA-256 that $url$2 gives"
  fi
  mv "$3.part" "$3"
}

architecture() {
  case $(uname -m) in
  x86_64) echo amd64 ;;
  aarch64) echo arm64 ;;
  *) uname -m ;;
  esac
}

# from_go MODULE@VERSION FOLDER
from_go() {
  has go || die "${1%@*} cannot be downloaded, and neither Go nor micromamba is here to get it otherwise"
  CGO_ENABLED=0 GOBIN=$2/bin go install "$1"
}

get_kind() {
  local release
  release=github.com/kubernetes-sigs/kind/releases/download/v$KIND/kind-linux-$(architecture)
  download "$release" .sha256sum "$1/bin/kind" || from_go "sigs.k8s.io/kind@v$KIND" "$1"
}

get_helm() {
  if download "get.helm.sh/helm-v$HELM-linux-$(architecture).tar.gz" .sha256sum "$1/helm.tar.gz"; then
    tar --extract --file "$1/helm.tar.gz" --directory "$1/bin" --strip-components 1 "linux-$(architecture)/helm"
    rm "$1/helm.tar.gz"
  else
    from_go "helm.sh/helm/v4/cmd/helm@v$HELM" "$1"
  fi
}

get_kubectl() { download "dl.k8s.io/release/v$KUBECTL/bin/linux/$(architecture)/kubectl" .sha256 "$1/bin/kubectl"; }

# from_release REPOSITORY VERSION PREFIX NAME FOLDER: a program from a release on GitHub that has one list of checksums,
# and none beside each archive. The names of the release's files start with PREFIX.
from_release() {
  local archive release=${LBLAB_DOWNLOAD_MIRROR:-https:/}/github.com/$1/releases/download/v$2
  archive=$3_linux_$(architecture).tar.gz
  http_get --output "$5/$archive" "$release/$archive"
  http_get "$release/$3_checksums.txt" | grep " $archive\$" | (cd "$5" && sha256sum --check --quiet) ||
    die "$archive does not have the SHA-256 that its release gives"
  tar --extract --file "$5/$archive" --directory "$5/bin" "$4"
  rm "$5/$archive"
}

get_traefik() { from_release traefik/traefik "$TRAEFIK" "traefik_v$TRAEFIK" traefik "$1"; }

get_flux() { from_release fluxcd/flux2 "$FLUX" "flux_$FLUX" flux "$1"; }

# get_program NAME CONDA_PACKAGE FOLDER
get_program() {
  if has micromamba; then
    conda_create "$2" "$3"
  else
    mkdir -p "$3/bin"
    "get_$1" "$3"
    chmod +x "$3/bin/$1"
  fi
}

# install_program NAME CONDA_PACKAGE
install_program() {
  has "$1" && return
  cached "$cache/programs/$1" "$2" "getting $1" get_program "$1" "$2"
  PATH=$PATH:$cache/programs/$1/bin
}

install_kind_and_helm() {
  install_program kind "kubernetes-kind=$KIND"
  install_program helm "kubernetes-helm=$HELM"
}

install_build_tools() {
  has cargo || die "Rust is needed: https://rustup.rs"
  from_apt cc:gcc /usr/include/stdio.h:libc6-dev
}

# install_archive ADDRESS CHECKSUM: unpacks an archive that ci/archive has made, and sets `programs` to its folder.
# The checksum may be a whole line of sha256sum, or start with `sha256:` as on a release's page.
install_archive() {
  local checksum=${2%%[[:space:]]*}
  checksum=${checksum,,}
  checksum=${checksum#sha256:}
  [ -n "$1" ] || { say "a checksum was given without the address of an archive"; exit 2; }
  [[ $checksum =~ ^[0-9a-f]{64}$ ]] || { say "the archive $1 needs its SHA-256 checksum, as 64 hex digits"; exit 2; }
  programs=$cache/archives/$checksum
  cached "$programs" 1 "getting lblab from $1" unpack_archive "$1" "$checksum"
}

# unpack_archive ADDRESS CHECKSUM FOLDER
unpack_archive() {
  local actual
  http_get --globoff --output "$3.part" --url "$1" || die "$1 cannot be downloaded"
  actual=$(sha256sum <"$3.part")
  if [ "${actual%% *}" != "$2" ]; then
    rm "$3.part"
    die "$1 has the SHA-256 ${actual%% *}, and not $2, so it was not unpacked"
  fi
  mkdir "$3"
  tar --extract --no-same-owner --file "$3.part" --directory "$3" --strip-components 1
  rm "$3.part"
  # Otherwise another lblab on the PATH would run in its place.
  "$3/lblab" --version || die "$1 holds no lblab that runs on this machine"
}

install_tools() {
  export PATH=$PATH:/usr/sbin
  unpacked_from_apt haproxy
  unpacked_from_apt nginx
  install_kind_and_helm
}

install_check_tools() {
  install_program helm "kubernetes-helm=$HELM"
  has kustomize || install_program kubectl "kubernetes-client=$KUBECTL"
}

install_test_tools() {
  from_apt openssl:openssl git:git jq:jq
  has google-chrome || from_apt chromium:chromium
  install_program kubectl "kubernetes-client=$KUBECTL"
  install_program traefik "traefik=$TRAEFIK"
  install_program flux "flux=$FLUX"
}

# Ubuntu's mmdebstrap does not bring Debian's keys.
install_mmdebstrap() { from_apt mmdebstrap:mmdebstrap "$DEBIAN_KEYRING:debian-archive-keyring"; }
