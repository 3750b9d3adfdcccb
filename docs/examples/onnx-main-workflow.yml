# The early warning: runs the node tests of onnx's main each night, and fails when a failure is new.
# Copy to .github/workflows/ in the project, and set:
#   variable INTEGRATE_SOURCE  what pip installs the tool from, such as git+https://HOST/OWNER/REPO@COMMIT
#
# The last run is kept in Actions' cache, as last-run.json. GitHub drops a cache that is unused for seven
# days, and the next run then calls every failure new.
name: Test ONNX main

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: onnx-main

jobs:
  integrate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          path: project
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: onnx/onnx
          ref: main
          path: onnx
          fetch-depth: 0
          submodules: true
          persist-credentials: false
      - name: Install integrate, a runtime, and the onnx that builds main's tests
        env:
          INTEGRATE_SOURCE: ${{ vars.INTEGRATE_SOURCE }}
        run: |
          python3 -m venv tool
          tool/bin/pip install "$INTEGRATE_SOURCE" onnxruntime
          echo "$PWD/tool/bin" >> "$GITHUB_PATH"
          python3 -m venv onnx-main
          onnx-main/bin/pip install ./onnx "ml_dtypes<0.7"
      - uses: actions/cache/restore@v4
        with:
          path: last-run.json
          key: onnx-main-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: onnx-main-
      - name: Test onnx's main
        run: |
          status=0
          integrate conformance main --repo project --upstream onnx --onnx-python onnx-main \
            --trace --repro reproductions --since last-run.json --json > this-run.json || status=$?
          # A run that broke off has no results, and must not take the last one's place.
          if grep -q '"results"' this-run.json; then mv this-run.json last-run.json; fi
          exit "$status"
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() && hashFiles('last-run.json') != '' }}
        with:
          path: last-run.json
          key: onnx-main-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: reproductions
          path: |
            last-run.json
            reproductions
