name: tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's servers and browser.
    container:
      image: python:3.11-bookworm
      # dbt 2 is tested in a network namespace of its own.
      options: --cap-add SYS_ADMIN
    timeout-minutes: 40
    steps:
      - run: git config --global safe.directory '*'
      - uses: actions/checkout@v4
        with:
          # A test upgrades from the last release.
          fetch-depth: 0
          persist-credentials: false
      - run: .ci/run

  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install --constraint requirements.lock .
      - run: python tests/windows/walkthrough.py
