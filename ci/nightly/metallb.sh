#!/usr/bin/env bash
# The scenarios on the real MetalLB, and those that see its assertions fail.
# Usage: metallb.sh OUT
set -euo pipefail
cd "$(dirname "$0")/../.."

lblab run features tests/assertions --provider metallb --out "$1"
