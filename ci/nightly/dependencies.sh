#!/usr/bin/env bash
# Holds the licence and the source of each crate against deny.toml.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=ci/images/common.sh
. "$root/ci/images/common.sh"
reach_the_network "$@"

folder=${LBLAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lblab}/cargo-deny
from_conda "$folder" cargo-deny=0.19.0
cd "$root"
exec "$folder/bin/cargo-deny" --locked check licenses sources
