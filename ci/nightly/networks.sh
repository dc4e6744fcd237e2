#!/usr/bin/env bash
# The scenarios that tests/features.rs ignores, but for MetalLB's: those on nftables and on IPv6 alone.
# Usage: networks.sh OUT
set -euo pipefail
cd "$(dirname "$0")/../.."
LBLAB_OUT=$1 LBLAB_REQUIRE_ALL=1 exec cargo test --locked --offline --test features -- --ignored --skip metallb/
