name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/run

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
        exclude:
          - { os: ubuntu-latest, python: "3.11" }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install software OpenGL
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - run: python scripts/run_tests.py

  installs:
    strategy:
      fail-fast: false
      matrix:
        install: [wheel, git, lowest]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.install == 'git' && '3.13' || '3.11' }}
      - run: python scripts/check_install.py ${{ matrix.install }}
