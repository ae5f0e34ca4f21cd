name: test-all

# Catches what changes outside the repository: new releases of dependencies, and deleted files.
on:
  schedule:
    - cron: "17 3 * * 6"
  workflow_dispatch:

permissions: {}

concurrency:
  group: test-all

jobs:
  test-all:
    name: make test-all
    runs-on: ${{ vars.TEST_ALL_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - run: ci/free-disk
      - run: .ci/run test-all
