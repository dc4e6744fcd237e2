#!/usr/bin/env bash
# The rehearsals on Traefik that a plain `cargo test` ignores.
set -euo pipefail
cd "$(dirname "$0")/../.."
# Their labs have the same subnet, so they take turns.
LBLAB_REQUIRE_ALL=1 exec cargo test --locked --offline --test rehearse -- --ignored --test-threads 1 traefik_ --skip haproxy_
