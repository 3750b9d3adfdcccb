# Copy to .github/workflows/ in the project, beside a committed pipelines.toml, and set:
#   variable ONNX_REF          such as rel-1.22.0. Without it, the job is skipped.
#   variable INTEGRATE_SOURCE  what pip installs the tool from, such as git+https://HOST/OWNER/REPO@COMMIT
#   secret   AZURE_DEVOPS_PAT  with Build (read & execute) and Test management (read), if there is an [azure] table
#
# The repository must allow Actions to create pull requests. A push with Actions' own token starts no
# workflow, so with `actions = true` check out with an app's token, and add the two permissions below.
name: Integrate ONNX

on:
  schedule:
    - cron: "17,47 * * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: integrate-onnx

jobs:
  integrate:
    if: vars.ONNX_REF != ''
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the integration branch
      issues: write
      pull-requests: write
      # actions: write
      # checks: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          filter: blob:none
      - name: Install integrate
        env:
          INTEGRATE_SOURCE: ${{ vars.INTEGRATE_SOURCE }}
        run: pipx install "$INTEGRATE_SOURCE"
      - name: Move the integration on
        env:
          ONNX_REF: ${{ vars.ONNX_REF }}
          GITHUB_TOKEN: ${{ github.token }}
          AZURE_DEVOPS_EXT_PAT: ${{ secrets.AZURE_DEVOPS_PAT }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          # Exit code 1 means that the tracking issue has work for a person. The job did its part.
          integrate "$ONNX_REF" --yes --no-wait || test $? -eq 1
