"""A stateful GitHub with one repository, written from the REST description.

    with FakeGitHub() as github:
        monkeypatch.setenv("GITHUB_TOKEN", github.token("maria"))
        config = github.toml()          # or github.config() for a GitHubConfig
        ...
        github.tick(github.issue.number, "Python packaging")

Faults are aimed at the names of the routes: `github.fail("create_issue", Fault(after_effect=True))`.
"""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from orchestrator.config import GitHubConfig
from tests.fakes.github_actions import ActionsRoutes
from tests.fakes.github_checks import CheckRoutes
from tests.fakes.github_issues import IssueRoutes
from tests.fakes.github_shapes import ACTIONS_BOT, REPO, error
from tests.fakes.server import FakeService, Reply, route


@dataclass
class Account:
    login: str
    association: str = "NONE"
    permission: str = "read"
    scopes: str | None = "repo"
    """None for a token that is not a classic one."""
    denied: tuple = ()
    """The routes that its token may not use."""
    forks: tuple = ()
    """The owners of the forks that it can write to, besides its own."""

    @property
    def is_bot(self):
        return self.login.endswith("[bot]")

    @property
    def can_push(self):
        return self.permission in ("write", "admin")


class FakeGitHub(IssueRoutes, ActionsRoutes, CheckRoutes, FakeService):
    """Knows maria and tom (members), priya (a private member), mallory (an outsider) and the Actions bot."""

    def __init__(self, repository="microsoft/onnxruntime", *, prefix=""):
        super().__init__()
        self.repository = repository
        self.owner = repository.partition("/")[0]
        self.prefix = prefix
        """`/api/v3` for GitHub Enterprise."""
        self.api_url = self.url + prefix
        self.web_url = f"https://github.example/{repository}"
        self.settings = {"default_branch": "main", "private": False, "archived": False, "has_issues": True}
        self.page_limit = 100
        self.accounts = {}
        self.add_account("maria", "MEMBER", "write")
        self.add_account("tom", "MEMBER", "write")
        self.add_account("priya", "CONTRIBUTOR", "write")
        self.add_account("mallory")
        self.add_account(ACTIONS_BOT, "NONE", "write", scopes=None, denied=("get_user",))

    def add_account(self, login, *arguments, **keywords):
        self.accounts[login] = Account(login, *arguments, **keywords)
        return self.token(login)

    def token(self, login="maria"):
        return f"fake-token-of-{re.sub(r'[^a-z0-9]', '', login)}"

    def config(self, **keys):
        return GitHubConfig(repository=self.repository, api_url=self.api_url, **keys)

    def toml(self, *, actions=False):
        table = f'[github]\nrepository = "{self.repository}"\napi_url = "{self.api_url}"\n'
        return table + ("actions = true\n" if actions else "")

    def caller(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        known = scheme.lower() in ("token", "bearer")
        return next((it for it in self.accounts.values() if known and self.token(it.login) == token), None)

    def _action_for(self, request):
        if not request.path.startswith((f"{self.prefix}/", "/storage/")):
            return lambda: self.reject(f"{request.path} outside {self.prefix}")
        request.path = request.path.removeprefix(self.prefix)
        return super()._action_for(request)

    def refusal(self, request):
        if request.kind == "download_log":
            return self.reject("a token sent to log storage") if "Authorization" in request.headers else None
        if (account := self.caller(request)) is None:
            return error(401, "Bad credentials")
        if request.kind in account.denied:
            return error(403, "Resource not accessible by integration")
        named = re.match(r"/repos/([^/]+/[^/]+)", request.path)
        if named and named[1].lower() != self.repository.lower():
            return error(404, "Not Found")
        return self._check_names(request)

    def _check_names(self, request):
        accepted = getattr(getattr(self, request.kind, None), "accepts", set())
        sent = {*request.query, *(request.json if request.body else ())}
        if request.kind and sent - accepted:
            return self.reject(f"{request.kind} with {sorted(sent - accepted)}")
        return None

    def page(self, request, items, show, key=None):
        size = min(int(request.query.get("per_page", 30)), self.page_limit)
        number = int(request.query.get("page", 1))
        if number * size > 10_000 and "after" not in request.query:
            return error(422, "Pagination with the page parameter is not supported for large datasets")
        shown = [show(item) for item in items[(number - 1) * size : number * size]]
        headers = {}
        if number * size < len(items):
            cursor = {"after": f"cursor{number}"} if request.kind == "list_issues" else {}
            query = urlencode({**request.query, "page": number + 1, **cursor})
            headers["Link"] = f'<{self.api_url}{request.path}?{query}>; rel="next"'
        return Reply({"total_count": len(items), key: shown} if key else shown, headers=headers)

    def show_user(self, login):
        return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}

    @route("GET", "/user")
    def get_user(self, request):
        return Reply(self.show_user(self.caller(request).login))

    @route("GET", REPO)
    def get_repository(self, request):
        scopes = self.caller(request).scopes
        headers = {} if scopes is None else {"X-OAuth-Scopes": scopes}
        # An app has no role in the repository, whatever its token may do.
        permissions = {
            "pull": True,
            "push": self.caller(request).can_push and not self.caller(request).is_bot,
        }
        fields = {"full_name": self.repository, "html_url": self.web_url, "permissions": permissions}
        return Reply({**fields, **self.settings}, headers=headers)

    @route("GET", REPO + "/collaborators/(?P<login>[^/]+)/permission")
    def get_permission(self, request, login):
        if not self.caller(request).can_push:
            return error(403, "Must have push access to view collaborator permission.")
        if login not in self.accounts:
            return error(404, f"{login} is not a user")
        role = self.accounts[login].permission
        level = "read" if role == "triage" else role
        return Reply({"permission": level, "role_name": role, "user": self.show_user(login)})
