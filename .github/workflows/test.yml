name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

# The tests of preflight use the image's C++ compiler, with CMake and Ninja from the `dev` extra.
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - if: runner.os == 'Linux'
        run: make test PYTHON=python
      # Windows has no make, and lint gives the same answer everywhere.
      - if: runner.os == 'Windows'
        shell: bash
        run: |
          python -m pip install --editable ".[dev]"
          python -m pytest -q -n auto

  lowest-bounds:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: |
          python -m pip install uv
          python -m venv .venv
          uv pip install --python .venv/bin/python --resolution lowest-direct --editable ".[dev]"
      - run: .venv/bin/python -m pytest -q -n auto --dist worksteal
