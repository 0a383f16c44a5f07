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

  # Cross builds and Wine, which take too long for .ci/run.
  systems:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends g++-mingw-w64-x86-64-posix wine wine64
      - run: make wine macos musl wheel

  # The C library, with each system's own compiler.
  library:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: macos-15
          - system: windows-2025
            options: -T ClangCL
    steps:
      - uses: actions/checkout@v4
      - run: cmake -B build ${{ matrix.options }}
      - run: cmake --build build --config Release --parallel 4
      - run: cmake --install build --config Release --prefix installed

  sdist:
    if: startsWith(github.ref, 'refs/tags/') || github.event_name == 'workflow_dispatch'
    needs: [checks, systems]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz

  # They are built from the sdist, which shows that it lacks nothing.
  wheels:
    name: wheels (${{ matrix.system }}, ${{ matrix.kind }})
    needs: sdist
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: ubuntu-24.04, kind: manylinux }
          - { system: ubuntu-24.04, kind: musllinux }
          - { system: ubuntu-24.04-arm, kind: manylinux }
          - { system: ubuntu-24.04-arm, kind: musllinux }
          - { system: macos-15, kind: macosx }
          - { system: macos-15-intel, kind: macosx }
          - { system: windows-2025, kind: win }
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: sdist
          path: dist
      - run: pipx run cibuildwheel==4.4.0 dist/*.tar.gz
        shell: bash
        env:
          CIBW_BUILD: "*-${{ matrix.kind }}_*"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}-${{ matrix.kind }}
          path: wheelhouse/*.whl
