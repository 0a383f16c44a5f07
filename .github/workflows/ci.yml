name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run

  wheels:
    if: startsWith(github.ref, 'refs/tags/') || github.event_name == 'workflow_dispatch'
    needs: checks
    runs-on: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-14]
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - run: pipx run cibuildwheel dist/*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: |
            dist/*.tar.gz
            wheelhouse/*.whl
