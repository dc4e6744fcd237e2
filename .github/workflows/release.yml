name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  archive:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: ci/archive dist
      - name: Run a scenario with the archive, whose version must be the tag's
        env:
          TAG: ${{ github.ref_name }}
        run: |
          archive=$PWD/dist/lblab-${TAG#v}-linux-x86_64.tar.gz
          checksum=$(cat "$archive.sha256")
          LBLAB_ARCHIVE=file://$archive LBLAB_ARCHIVE_SHA256=$checksum ci/lab run features/digitalocean/hairpin.feature
      - uses: actions/upload-artifact@v7
        with:
          name: archive
          path: dist

  # A job of its own, so that no build script runs with the right to write.
  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: archive
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.ref_name }}
        run: gh release create "$TAG" dist/* --verify-tag --notes "SHA-256 \`$(cat dist/*.sha256)\`"
