#!/usr/bin/env bash
# The scenarios on a second real ingress, HAProxy Technologies' controller.
# Usage: ingresses.sh OUT
set -euo pipefail
out=$1
cd "$(dirname "$0")/../.."

# A run would build it too, but the compiler would then starve the lab.
lblab images haproxytech
lblab run tests/haproxytech --out "$out/scenarios"
# Their labs have the same subnet, so they take turns.
LBLAB_REQUIRE_ALL=1 cargo test --locked --offline --test rehearse -- --ignored --test-threads 1 haproxy_
