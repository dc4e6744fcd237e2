name: lblab
on: [push, pull_request]
permissions:
  contents: read
jobs:
  scenarios:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.LBLAB_REPOSITORY }}
          path: .lblab
      - uses: ./.lblab
        with:
          paths: features
