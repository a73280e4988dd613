name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      # The upgrade test builds the last release from history.
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - uses: actions/setup-python@v5
        id: python
        with: {python-version: "3.11"}
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: 17}
      - uses: actions/setup-node@v4
        with: {node-version: 20}
      - uses: mamba-org/setup-micromamba@v2
      # The cached virtual environments link to one release of Python.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/feedd-tools
          key: tools-${{ steps.python.outputs.python-version }}-${{ hashFiles('integration/install/**', 'integration/*/servers/**') }}
      # The runner's image has Maven, Chromium and a C compiler.
      - run: .ci/run
