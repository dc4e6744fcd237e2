#!/usr/bin/env bash
# The unit tests and those of `lblab check`, built as `cargo install` builds. A compiler can optimise sound code wrongly.
set -euo pipefail
cd "$(dirname "$0")/../.."
exec cargo test --locked --offline --release --lib --test check --test repositories
