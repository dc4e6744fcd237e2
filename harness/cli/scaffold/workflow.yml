# Set the repository variable LBLAB_REPOSITORY to the owner/name that you get lblab from, and LBLAB_REF to its tag.
# With LBLAB_ARCHIVE and LBLAB_ARCHIVE_SHA256, each job downloads that archive. Without them, each job compiles lblab.
name: lblab
on:
  pull_request:
  merge_group:
  push:
    branches: [main, master]
permissions:
  contents: read

jobs:
  # Fails for an error that the change brings into the manifests. It starts no cluster.
  check:
    if: github.event_name != 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.LBLAB_REPOSITORY }}
          ref: ${{ vars.LBLAB_REF }}
          path: .lblab
      - uses: ./.lblab
        with:
          command: check
          paths: __TOPOLOGY__
          from: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
          check-options: __CHECK_OPTIONS__
          archive: ${{ vars.LBLAB_ARCHIVE }}
          archive-sha256: ${{ vars.LBLAB_ARCHIVE_SHA256 }}

  # Ships the change under traffic, and fails if requests are lost. If there is nothing to ship, it passes at once.
  rehearse:
    if: github.event_name != 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.LBLAB_REPOSITORY }}
          ref: ${{ vars.LBLAB_REF }}
          path: .lblab
      - uses: ./.lblab
        with:
          command: rehearse
          paths: __TOPOLOGY__
          artifact: lblab-rehearsal
          archive: ${{ vars.LBLAB_ARCHIVE }}
          archive-sha256: ${{ vars.LBLAB_ARCHIVE_SHA256 }}

  # Runs the features on a fresh install.
  scenarios:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.LBLAB_REPOSITORY }}
          ref: ${{ vars.LBLAB_REF }}
          path: .lblab
      - uses: ./.lblab
        with:
          paths: __FEATURES__
          archive: ${{ vars.LBLAB_ARCHIVE }}
          archive-sha256: ${{ vars.LBLAB_ARCHIVE_SHA256 }}
