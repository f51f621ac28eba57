name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    # This image comes with Chromium, in which the report is tested.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      # .ci/run uses Python 3.11 and the newest other one that it finds.
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.11
            3.13
      - run: .ci/run
