name: matrix
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.matrix.outputs.json }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: ci/lab quick
      - id: matrix
        run: |
          json=$(target/debug/lblab matrix --kubernetes 1.33.7,1.34.3 --cert-manager 1.20.1,1.21.3)
          echo "json=$json" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v7
        with:
          name: program
          path: target/debug/lblab

  scenarios:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          provider: ${{ matrix.provider }}
          shard: ${{ matrix.shard }}
          kubernetes: ${{ matrix.kubernetes }}
          cert-manager: ${{ matrix.certManager }}
          artifact: report-${{ strategy.job-index }}

  verdicts:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - run: sudo sysctl fs.inotify.max_user_instances=1024
      - run: ci/lab test --test verdicts

  ingress-nginx:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          paths: examples/ingress-nginx
          artifact: report-ingress-nginx

  report:
    needs: [plan, scenarios, ingress-nginx]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v8
      - env:
          MATRIX: ${{ needs.plan.outputs.matrix }}
        run: chmod +x program/lblab && program/lblab merge report-* --matrix - --out merged <<<"$MATRIX"
      - if: always()
        run: cat merged/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: all-reports
          path: merged
