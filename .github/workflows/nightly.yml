name: nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        name: [upstream, versions, lifecycle, controllers, metallb, networks, charts, rehearsals, ingresses, faults,
          optimised, archive, editors, tutorial, dependencies]
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/setup-go@v6
        with:
          go-version-file: ci/launcher/go.mod
          cache-dependency-path: ci/launcher/go.sum
      - uses: mamba-org/setup-micromamba@v3
      - name: Make room for a node image of each version
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup
      - run: sudo --preserve-env env "PATH=$PATH" ci/lab nightly ${{ matrix.name }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: nightly-${{ matrix.name }}
          path: lblab-out/nightly
