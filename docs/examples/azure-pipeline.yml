# Add as a pipeline of the project, beside a committed pipelines.toml. Make a variable group onnx-integration with:
#   variable        ONNX_REF          such as rel-1.22.0
#   variable        INTEGRATE_SOURCE  what pip installs the tool from, such as git+https://HOST/OWNER/REPO@COMMIT
#   secret variable GITHUB_PAT        for that one repository, with contents: write, workflows: write,
#                                     issues: write, pull-requests: write and actions: write
#
# Under the group's "Approvals and checks", add an "Exclusive lock". That keeps two runs from overlapping,
# which `batch` does not do for a schedule with `always`.
#
# Give the project's build service "Queue builds" and "Stop builds" on the configured pipelines, and on no others.
trigger: none
pr: none

schedules:
  - cron: "17,47 * * * *"
    branches:
      include: [main]
    always: "true" # also when main has not changed

lockBehavior: runLatest

variables:
  - group: onnx-integration

jobs:
  - job: integrate
    timeoutInMinutes: "25" # it ends before the next is due
    pool:
      vmImage: ubuntu-latest
    steps:
      - checkout: self
        fetchDepth: "0"
        fetchFilter: blob:none
      - bash: pipx install "$INTEGRATE_SOURCE"
        displayName: Install integrate
      - bash: |
          git config user.name "ONNX integration"
          git config user.email "onnx-integration@example.com"
          # git asks gh for the token, so it is never written to disk.
          git config credential.https://github.com.helper '!gh auth git-credential'
          # Exit code 1 means that the tracking issue has work for a person. The job did its part.
          integrate "$ONNX_REF" --yes --no-wait || test $? -eq 1
        displayName: Move the integration on
        env:
          GITHUB_TOKEN: $(GITHUB_PAT)
          SYSTEM_ACCESSTOKEN: $(System.AccessToken)
