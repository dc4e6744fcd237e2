#!/usr/bin/env bash
# Plants faults in sound stacks, and compares lblab's verdicts with a judge's. docs/ci.md has the settings.
# Usage: faults.sh OUT
set -euo pipefail
cd "$(dirname "$0")/../.."

LBLAB_AGENT=${LBLAB_AGENT:-$(command -v lblab)}
LBLAB_FAULTS_SEED=${LBLAB_FAULTS_SEED:-$(date +%Y%m%d)}
export LBLAB_AGENT LBLAB_FAULTS_SEED
status=0
cargo run --locked --offline --example faults -- plant --out "$1" || status=$?
LBLAB_FAULTS_RECORDING=$(realpath "$1/$LBLAB_FAULTS_SEED.jsonl") cargo test --locked --offline --test replay -- --nocapture
exit $status
