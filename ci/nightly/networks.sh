#!/usr/bin/env bash
# The catalogue's scenarios whose cluster is not the default one, but for MetalLB's.
# Usage: networks.sh OUT
set -euo pipefail
cd "$(dirname "$0")/../.."
export LBLAB_OUT=$1 LBLAB_REQUIRE_ALL=1
exec cargo test --locked --offline --test features -- '[custom cluster]' --include-ignored --skip metallb/
