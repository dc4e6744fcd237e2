#!/usr/bin/env bash
# Holds the licence and the source of each crate against deny.toml, and compiles with the newest k8s-openapi feature.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=ci/images/common.sh
. "$root/ci/images/common.sh"
reach_the_network "$@"

folder=${LBLAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lblab}/cargo-deny
from_conda "$folder" cargo-deny=0.19.0
cd "$root"
"$folder/bin/cargo-deny" --locked check licenses sources
# A user's crate may choose another version of k8s-openapi, whose types differ.
cargo check --locked --no-default-features --features k8s-openapi/latest
