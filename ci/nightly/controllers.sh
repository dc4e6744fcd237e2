#!/usr/bin/env bash
# Azure's scenarios on its real controller, and then Services that no recording has.
# Usage: controllers.sh OUT
set -euo pipefail
out=$1
cd "$(dirname "$0")/../.."

lblab run builtin: --real-controllers --provider azure --out "$out/azure"

seed=$(date +%Y%m%d00)
rm -rf "$out/recordings"
lblab record "azure=$LBLAB_CACHE/packages/azure-$AZURE/cloud-controller-manager" \
  --services 100 --seed "$seed" --out "$out/recordings"
LBLAB_RECORDINGS=$out/recordings cargo test --locked --offline --lib our_controllers_answer_as_the_real_ones_did
