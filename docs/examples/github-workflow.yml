# Copy to .github/workflows/ in the project, beside a committed pipelines.toml, and set:
#   variable ONNX_REF           such as rel-1.22.0. Without it, the job is skipped.
#   variable INTEGRATE_SOURCE   what pip installs the tool from, such as git+https://HOST/OWNER/REPO@COMMIT
#   variable INTEGRATE_APP_ID   of a GitHub App that is installed on the repository, with the permissions below
#   secret   INTEGRATE_APP_KEY  its private key
#
# With an [azure] table, also set these for a login through Entra, which ONNX Runtime requires:
#   variable AZURE_CLIENT_ID    of an Entra app or managed identity with a federated credential for this repository's default branch.
#                               Add it to the Azure DevOps organization, and let it view, queue and stop builds.
#   variable AZURE_TENANT_ID    of its tenant
# Or, where personal access tokens are allowed:
#   secret   AZURE_DEVOPS_PAT   with Build (read & execute) and Test management (read). If it is set, it is used.
#
# The app pushes and opens the pull request, because Actions' own token would leave its workflows unstarted.
name: Integrate ONNX

on:
  schedule:
    - cron: "17,47 * * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: integrate-onnx # never two at once

jobs:
  integrate:
    if: vars.ONNX_REF != ''
    runs-on: ubuntu-latest
    timeout-minutes: 25
    permissions:
      id-token: write # for the login through Entra
    steps:
      - id: app
        uses: actions/create-github-app-token@v2
        with:
          app-id: ${{ vars.INTEGRATE_APP_ID }}
          private-key: ${{ secrets.INTEGRATE_APP_KEY }}
          permission-contents: write # the integration branch
          permission-workflows: write # a bump can move a pin in a workflow file
          permission-issues: write
          permission-pull-requests: write
          permission-actions: write # re-running and cancelling workflows
          permission-checks: read # the pull request's checks, and why a job was cancelled
          permission-statuses: read
      - uses: actions/checkout@v5
        with:
          token: ${{ steps.app.outputs.token }}
          fetch-depth: 0
          filter: blob:none
      - name: Install integrate
        env:
          INTEGRATE_SOURCE: ${{ vars.INTEGRATE_SOURCE }}
        run: pipx install "$INTEGRATE_SOURCE"
      - if: vars.AZURE_CLIENT_ID != ''
        uses: azure/login@v2
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      # GitHub's proof of identity ends after minutes. The token that `az` keeps from this call lasts an hour.
      - name: Get the token for Azure DevOps
        if: vars.AZURE_CLIENT_ID != ''
        run: az account get-access-token --resource 499b84ac-1321-427f-aa17-267ca6975798 --output none
      - name: Move the integration on
        env:
          ONNX_REF: ${{ vars.ONNX_REF }}
          GITHUB_TOKEN: ${{ steps.app.outputs.token }}
          AZURE_DEVOPS_EXT_PAT: ${{ secrets.AZURE_DEVOPS_PAT }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          # Exit code 1 means that the tracking issue has work for a person. The job did its part.
          integrate "$ONNX_REF" --yes --no-wait || test $? -eq 1
