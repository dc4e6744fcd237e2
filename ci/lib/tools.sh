# shellcheck shell=bash
# Installs the programs that a run needs and that the machine lacks.
: "${cache:?}"

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# from_apt PROGRAM:PACKAGE…: installs the package of each program that is missing.
from_apt() {
  local pair missing=()
  for pair in "$@"; do command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  command -v apt-get >/dev/null || die "please install: ${missing[*]}"
  say "installing ${missing[*]} with apt"
  quietly apt_install "${missing[@]}"
}

apt_install() {
  refresh_apt
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
}

# One unreachable third-party source must not stop us: a package that is really missing fails in the next command.
refresh_apt() { as_root apt-get update || true; }

# Unpacked rather than installed, because installing it would start a web server on port 80.
unpack_nginx() {
  mkdir -p "$1"
  cd "$1" || exit
  refresh_apt
  apt-get download nginx
  dpkg --extract nginx_*.deb .
}

install_tools() {
  command -v cargo >/dev/null || die "Rust is needed: https://rustup.rs"
  export PATH=$cache/tools/bin:$cache/nginx/usr/sbin:$PATH:/usr/sbin
  from_apt haproxy:haproxy openssl:openssl
  command -v nginx >/dev/null || cached "$cache/nginx" 1 "unpacking nginx from apt" unpack_nginx
  hash kind helm kubectl 2>/dev/null ||
    from_conda "$cache/tools" kubernetes-kind=0.31.0 kubernetes-helm=4.2.0 kubernetes-client=1.34.3
}
