"""What reads can show of a token's right to write, and what they cannot."""

import logging
from collections.abc import Iterator

from orchestrator.errors import CredentialError
from orchestrator.integration.checks import Check, failed, ok, warning
from orchestrator.integration.connections import Connections
from orchestrator.pipelines.azure.definitions import Definitions
from orchestrator.services.azure.permissions import QUEUE_BUILDS, SET_PARAMETERS, STOP_BUILDS
from orchestrator.services.github.client import GitHubClient
from orchestrator.words import series

log = logging.getLogger(__name__)

_AZURE, _GITHUB = "Azure DevOps rights", "GitHub rights"
_MOST_NAMES = 10
_SCOPE = "whether the token has the scope Build (read and execute), which only a write shows."


def check_before_push(connections: Connections, *, is_first_push: bool) -> None:
    """A missing right stops the first push, and later is a warning. A warning shows only at the first."""
    github, azure = connections.github, connections.azure
    checks: list[Check] = []
    if github:
        checks += on_github(github, connections.remote.hosted_name)
    if azure:
        checks += on_azure(azure.definitions)
    missing = [check for check in checks if check.status == "failed"]
    if is_first_push and missing:
        raise CredentialError(
            f"{' '.join(check.message for check in missing)} Nothing was changed.",
            f"{' '.join(check.next_step for check in missing)} "
            "To go ahead without that: `integrate bump REF`, then `integrate queue`.",
        )
    for check in checks:
        is_news = check.status == "failed" or (check.status == "warning" and is_first_push)
        level = logging.WARNING if is_news else logging.DEBUG
        log.log(level, "%s: %s", check.name, f"{check.message} {check.next_step}".rstrip())


def on_azure(azure: Definitions) -> Iterator[Check]:
    if not (pipelines := azure.pipelines):
        return
    unqueueable = azure.lacking(QUEUE_BUILDS, pipelines)
    if unqueueable is None:
        yield warning(
            _AZURE,
            f'Could not check whether you have "{QUEUE_BUILDS.name}" on each pipeline, and {_SCOPE}',
            "A refusal will show on its pipeline, after the push.",
        )
        return
    if unqueueable:
        cause = f'You lack the "{QUEUE_BUILDS.name}" permission on {series(unqueueable, _MOST_NAMES)}.'
        next_step = "Ask the pipelines' owners for it, or leave them out of the config."
        yield failed(_AZURE, CredentialError(cause, next_step))
    else:
        yield ok(_AZURE, f'You have "{QUEUE_BUILDS.name}" on every pipeline. Could not check {_SCOPE}')
    with_parameters = [pipeline for pipeline in pipelines if pipeline.config and pipeline.config.parameters]
    for permission, concerned, effect in (
        (STOP_BUILDS, pipelines, "Builds that others queued there cannot be cancelled."),
        (SET_PARAMETERS, with_parameters, "A parameter that takes free text will be refused."),
    ):
        if (names := azure.lacking(permission, concerned)) is None:
            yield warning(_AZURE, f'Could not check whether you have "{permission.name}".')
        elif names:
            yield warning(_AZURE, f'You lack "{permission.name}" on {series(names, _MOST_NAMES)}.', effect)


def on_github(github: GitHubClient, pushed_to: str | None) -> Iterator[Check]:
    """From a fork, read access is enough for the pull request and the issue."""
    repository, follows_workflows = github.config.repository, github.config.actions
    may_write = github.owner_may_write
    if may_write is False:
        message = f"{github.login} has no write access to {repository}."
        if (pushed_to or repository).casefold() == repository.casefold():
            next_step = "A pull request from a branch there needs it. Ask for it, or set `remote` to a fork."
            yield failed(_GITHUB, CredentialError(message, next_step))
        elif follows_workflows:
            yield warning(_GITHUB, message, "Its workflows can be followed, but not re-run or cancelled.")
    if not github.tells_scopes and (lacking := github.checks.unreadable(github.default_branch)):
        message = f"The token lacks {series(lacking)}, so it cannot read the pull request's checks."
        yield warning(_GITHUB, message, "Grant that, or the branch is never called ready.")
    if may_write is None or not github.tells_scopes:
        needed = ["issues: write", "pull-requests: write", *(["actions: write"] if follows_workflows else [])]
        yield warning(
            _GITHUB,
            f"Could not check whether this token has {series(needed)}. GitHub does not tell.",
            "A missing one will show after the push.",
        )
    elif may_write:
        yield ok(_GITHUB, f"You and the token may write to {repository}.")
