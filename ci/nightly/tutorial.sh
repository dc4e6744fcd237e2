#!/usr/bin/env bash
# The tutorial's finished suite, and a tester's first draft as it reads after following lint's hints.
# Usage: tutorial.sh OUT
set -euo pipefail
cd "$(dirname "$0")/../.."
exec lblab run examples/tutorial tests/drafts/second-draft.feature --out "$1"
