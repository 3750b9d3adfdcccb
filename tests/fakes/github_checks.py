"""The commit statuses, check runs, branch protection and rulesets of the GitHub fake."""

from dataclasses import dataclass

from tests.fakes.github_shapes import PAGING, REPO, accepts, error
from tests.fakes.server import Reply, numbers_from, route

COMMIT = REPO + "/commits/(?P<commit>[0-9a-f]{40}|main)"
ACTIONS_APP, AZURE_APP = 15368, 9426


@dataclass
class Status:
    id: int
    commit: str
    context: str
    state: str


@dataclass
class CheckRun:
    id: int
    commit: str
    name: str
    status: str
    conclusion: str | None
    app: int
    suite: int
    url: str


class CheckRoutes:
    def __init__(self):
        super().__init__()
        self.statuses = []
        self.check_runs = []
        self.protection = {}
        """By branch: the required checks, each with the app that must report it, or None."""
        self.rulesets = {}
        """By branch: its rules. None stands for a server without rulesets."""
        self._check_ids = numbers_from(500_001)

    # Set-up for tests

    def set_status(self, commit, context, state):
        self.statuses.append(Status(next(self._check_ids), commit, context, state))

    def add_check_run(self, commit, name, conclusion=None, *, app=AZURE_APP):
        """Still in progress unless it has a conclusion. An app has one suite for a commit."""
        id_, status = next(self._check_ids), "completed" if conclusion else "in_progress"
        url = f"{self.web_url}/runs/{id_}"
        self.check_runs.append(CheckRun(id_, commit, name, status, conclusion, app, app, url))

    def protect(self, *contexts, branch="main", app=None):
        self.protection.setdefault(branch, {}).update(dict.fromkeys(contexts, app))

    def require_in_ruleset(self, *contexts, branch="main", app=None):
        checks = [{"context": name, **({"integration_id": app} if app else {})} for name in contexts]
        parameters = {"required_status_checks": checks, "strict_required_status_checks_policy": False}
        self.add_rule("required_status_checks", parameters, branch)

    def add_rule(self, kind, parameters=None, branch="main"):
        rule = {"type": kind, "ruleset_id": 1, **({"parameters": parameters} if parameters else {})}
        self.rulesets.setdefault(branch, []).append(rule)

    # What GitHub shows

    def latest_statuses(self, commit):
        return [*{status.context: status for status in self.statuses if status.commit == commit}.values()]

    def latest_check_runs(self, commit):
        """Every job of a workflow run is one too, in a suite of that run."""
        runs = [run for run in self.check_runs if run.commit == commit]
        for run in self.workflow_runs.values():
            for job in run.jobs if run.commit == commit else ():
                url = f"{self.web_url}/actions/runs/{run.id}/job/{job.id}"
                status = "completed" if job.conclusion else "in_progress"
                runs.append(
                    CheckRun(job.id, commit, job.name, status, job.conclusion, ACTIONS_APP, run.id, url)
                )
        return [*{(run.suite, run.name): run for run in runs}.values()]

    def _show_status(self, status):
        return {
            "id": status.id,
            "context": status.context,
            "state": status.state,
            "description": None,
            "target_url": f"https://ci.example/{status.id}",
        }

    def _show_check_run(self, run):
        return {
            "id": run.id,
            "name": run.name,
            "head_sha": run.commit,
            "status": run.status,
            "conclusion": run.conclusion,
            "html_url": run.url,
            "check_suite": {"id": run.suite},
            "app": {"id": run.app, "slug": "github-actions" if run.app == ACTIONS_APP else "azure-pipelines"},
        }

    # Routes

    @route("GET", COMMIT + "/status")
    @accepts(*PAGING)
    def get_combined_status(self, request, commit):
        statuses = self.latest_statuses(commit)
        reply = self.page(request, statuses, self._show_status, "statuses")
        states = {status.state for status in statuses}
        combined = "success" if states == {"success"} else "pending"  # also with no status at all
        reply.body.update(sha=commit, state="failure" if states & {"failure", "error"} else combined)
        return reply

    @route("GET", COMMIT + "/check-runs")
    @accepts(*PAGING)
    def list_check_runs(self, request, commit):
        return self.page(request, self.latest_check_runs(commit)[::-1], self._show_check_run, "check_runs")

    @route("GET", REPO + "/branches/(?P<branch>.+)")
    def get_branch(self, request, branch):
        required = self.protection.get(branch, {})
        checks = {
            "enforcement_level": "non_admins" if required else "off",
            "contexts": [*required],
            "checks": [{"context": name, "app_id": app} for name, app in required.items()],
        }
        return Reply(
            {
                "name": branch,
                "protected": bool(required or (self.rulesets or {}).get(branch)),
                "protection": {"enabled": bool(required), "required_status_checks": checks},
            }
        )

    @route("GET", REPO + "/rules/branches/(?P<branch>.+)")
    @accepts(*PAGING)
    def list_branch_rules(self, request, branch):
        if self.rulesets is None:
            return error(404, "Not Found")
        return self.page(request, self.rulesets.get(branch, []), dict)
