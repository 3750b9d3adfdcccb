"""The issues, comments and pull requests of the GitHub fake."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.fakes.github_shapes import PAGING, REPO, accepts, error, invalid
from tests.fakes.server import Reply, numbers_from, route

BODY_LIMIT = 65_536
ISSUE = REPO + r"/issues/(?P<number>\d+)"
COMMENT = REPO + r"/issues/comments/(?P<comment_id>\d+)"
PULL = REPO + r"/pulls/(?P<number>\d+)"


@dataclass
class Comment:
    id: int
    issue: int
    author: str
    body: str


@dataclass
class Item:
    """An issue, or with a `head` a pull request. They share one run of numbers."""

    number: int
    author: str
    title: str
    body: str | None
    state: str = "open"
    state_reason: str | None = None
    locked: bool = False
    comments: list = field(default_factory=list)
    head: str | None = None
    base: str | None = None
    head_commit: str = ""
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    draft: bool = False
    merged: bool = False
    mergeable_state: str | None = None
    merge_commit: str | None = None
    maintainer_can_modify: bool = True
    updated: int = 0
    updated_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    listed: bool = True
    """False while the lists lag behind."""


class IssueRoutes:
    def __init__(self):
        super().__init__()
        self.items = {}
        self.search_finds = False
        """The real index lags and omits issues, so by default this one finds nothing."""
        self.allows_drafts = True
        self.tip_of = lambda branch: ""
        """Where a branch of the repository stands."""
        self._clock = numbers_from(1)
        self._numbers = numbers_from(1)
        self._comment_ids = numbers_from(9001)

    # Set-up for tests

    @property
    def issues(self):
        return [item for item in self.items.values() if item.head is None]

    @property
    def pulls(self):
        return [item for item in self.items.values() if item.head]

    @property
    def issue(self):
        """The only issue."""
        (issue,) = self.issues
        return issue

    def add_issue(self, title="A question", body=None, *, author="mallory", **fields):
        with self.lock:
            item = Item(next(self._numbers), author, title, body, **fields)
            self.items[item.number] = item
            item.updated = next(self._clock)
            return item

    def add_comment(self, number, body, *, author="mallory"):
        with self.lock:
            comment = Comment(next(self._comment_ids), number, author, body)
            self.items[number].comments.append(comment)
            return comment

    def add_noise(self, count):
        """Other people's issues and pull requests."""
        for index in range(count):
            self.add_issue(head=f"mallory:patch-{index}" if index % 2 else None)

    def edit_in_browser(self, post, change):
        """Applies `change` to the text of an issue (or its number) or a comment. A browser sends CRLF."""
        with self.lock:
            post = self.items[post] if isinstance(post, int) else post
            post.body = change((post.body or "").replace("\r\n", "\n")).replace("\n", "\r\n")

    def tick(self, post, text, *, ticked=True):
        """Ticks, or clears, the one box whose line holds `text`."""
        before, after = ("[ ]", "[x]") if ticked else ("[x]", "[ ]")

        def change(body):
            (line,) = (it for it in body.split("\n") if it.startswith(f"- {before} ") and text in it)
            return body.replace(line, line.replace(before, after, 1))

        self.edit_in_browser(post, change)

    def paste_as_outsider(self, number):
        """An outsider opens a copy of an issue, markers and all."""
        return self.add_issue(self.items[number].title, self.items[number].body, author="mallory")

    def close(self, number, *, merged=False):
        self._follow_head(self.items[number])
        self.items[number].state = "closed"
        self.items[number].merged = merged

    def delete(self, number):
        del self.items[number]

    # Shapes

    def _show_post(self, post, url):
        account = self.accounts.get(post.author)
        return {
            "body": post.body,
            "html_url": f"{self.web_url}/{url}",
            "user": self.show_user(post.author),
            "author_association": account.association if account else "NONE",
        }

    def _show_item(self, item):
        shown = self._show_post(item, f"{'pull' if item.head else 'issues'}/{item.number}")
        return {
            **shown,
            "number": item.number,
            "title": item.title,
            "state": item.state,
            "locked": item.locked,
            "created_at": item.created_at.strftime("%Y-%m-%dT%XZ"),
        }

    def _show_issue(self, item):
        shown = self._show_item(item)
        return {**shown, "pull_request": {"html_url": shown["html_url"]}} if item.head else shown

    def _follow_head(self, item):
        """A pull request that is closed, or whose branch is deleted, keeps its last commit."""
        if item.head and item.state == "open":
            item.head_commit = self.tip_of(item.head.partition(":")[2]) or item.head_commit

    def _show_pull(self, item):
        self._follow_head(item)
        return {
            **self._show_item(item),
            "draft": item.draft,
            "merge_commit_sha": item.merge_commit,
            "updated_at": item.updated_at.strftime("%Y-%m-%dT%XZ"),
            "merged_at": "2026-01-01T00:00:00Z" if item.merged else None,
            "head": {"label": item.head, "ref": item.head.partition(":")[2], "sha": item.head_commit},
            "base": {"ref": item.base},
        }

    def _show_whole_pull(self, item):
        """A list leaves these fields out. Every base wants a review, so nothing is ever `clean`."""
        state = item.mergeable_state or ("draft" if item.draft else "blocked")
        return {**self._show_pull(item), "mergeable_state": state}

    def _show_comment(self, comment):
        url = f"issues/{comment.issue}#issuecomment-{comment.id}"
        issue_url = f"{self.api_url}/repos/{self.repository}/issues/{comment.issue}"
        return {**self._show_post(comment, url), "id": comment.id, "issue_url": issue_url}

    def _too_long(self, request):
        """Counts bytes, the strictest reading of the limits."""
        for name, limit in (("body", BODY_LIMIT), ("title", 256)):
            if len(request.json.get(name, "").encode()) > limit:
                return invalid(field=name, message=f"{name} is too long (maximum is {limit} characters)")
        return None

    def _edit(self, request, post, show):
        if post is None:
            return error(404, "Not Found")
        account = self.caller(request)
        if post.author != account.login and not account.can_push:
            return error(403, "Must have admin rights to Repository.")
        if refusal := self._too_long(request):
            return refusal
        vars(post).update(request.json, updated=next(self._clock))
        return Reply(show(post))

    def _select(self, request, items):
        state = request.query.get("state", "open")
        items = [item for item in items if item.listed and state in ("all", item.state)]
        if request.query.get("sort") == "updated":
            items.sort(key=lambda item: item.updated)
        return items if request.query.get("direction") == "asc" else items[::-1]

    def _comment(self, comment_id):
        comments = (comment for item in self.items.values() for comment in item.comments)
        return next((comment for comment in comments if comment.id == int(comment_id)), None)

    def _pull(self, number):
        return next((pull for pull in self.pulls if pull.number == int(number)), None)

    # Routes

    @route("GET", REPO + "/issues")
    @accepts("state", "creator", "sort", "direction", "after", *PAGING)
    def list_issues(self, request):
        creator = request.query.get("creator")
        items = [item for item in self.items.values() if creator in (None, item.author)]
        return self.page(request, self._select(request, items), self._show_issue)

    @route("GET", "/search/issues")
    @accepts("q", *PAGING)
    def search_issues(self, request):
        phrase = re.search(r'"(.*)"', request.query["q"])[1].lower()
        found = [item for item in self.issues if self.search_finds and phrase in item.title.lower()]
        return self.page(request, found, self._show_issue, "items")

    @route("POST", REPO + "/issues")
    @accepts("title", "body")
    def create_issue(self, request):
        if not self.settings["has_issues"]:
            return error(410, "Issues are disabled for this repo")
        return self._too_long(request) or Reply(
            self._show_issue(self.add_issue(**request.json, author=self.caller(request).login)), 201
        )

    @route("GET", ISSUE)
    def get_issue(self, request, number):
        item = self.items.get(int(number))
        return Reply(self._show_issue(item)) if item else error(404, "Not Found")

    @route("PATCH", ISSUE)
    @accepts("title", "body", "state", "state_reason")
    def update_issue(self, request, number):
        return self._edit(request, self.items.get(int(number)), self._show_issue)

    @route("GET", ISSUE + "/comments")
    @accepts(*PAGING)
    def list_comments(self, request, number):
        item = self.items.get(int(number))
        return self.page(request, item.comments, self._show_comment) if item else error(404, "Not Found")

    @route("GET", REPO + "/issues/comments")
    @accepts("since", "sort", "direction", *PAGING)
    def list_all_comments(self, request):
        """All of them are recent."""
        comments = sorted((it for item in self.items.values() for it in item.comments), key=lambda it: it.id)
        return self.page(request, comments, self._show_comment)

    @route("POST", ISSUE + "/comments")
    @accepts("body")
    def create_comment(self, request, number):
        item, account = self.items.get(int(number)), self.caller(request)
        if item is None:
            return error(404, "Not Found")
        if item.locked and (account.is_bot or not account.can_push):
            return error(403, "Unable to create comment because issue is locked.")
        return self._too_long(request) or Reply(
            self._show_comment(self.add_comment(item.number, request.json["body"], author=account.login)), 201
        )

    @route("GET", COMMENT)
    def get_comment(self, request, comment_id):
        comment = self._comment(comment_id)
        return Reply(self._show_comment(comment)) if comment else error(404, "Not Found")

    @route("PATCH", COMMENT)
    @accepts("body")
    def update_comment(self, request, comment_id):
        return self._edit(request, self._comment(comment_id), self._show_comment)

    @route("DELETE", COMMENT)
    def delete_comment(self, request, comment_id):
        if (comment := self._comment(comment_id)) is None:
            return error(404, "Not Found")
        self.items[comment.issue].comments.remove(comment)
        return Reply(status=204)

    @route("GET", REPO + "/pulls")
    @accepts("state", "head", *PAGING)
    def list_pulls(self, request):
        head = request.query.get("head", "")
        pulls = [pull for pull in self.pulls if ":" not in head or pull.head.lower() == head.lower()]
        return self.page(request, self._select(request, pulls), self._show_pull)

    @route("POST", REPO + "/pulls")
    @accepts("title", "body", "head", "base", "draft", "maintainer_can_modify")
    def create_pull(self, request):
        fields = request.json
        if ":" not in fields["head"]:
            fields["head"] = f"{self.owner}:{fields['head']}"
        if any((it.head, it.base, it.state) == (fields["head"], fields["base"], "open") for it in self.pulls):
            return invalid(message=f"A pull request already exists for {fields['head']}.")
        if fields.get("draft") and not self.allows_drafts:
            return invalid(message="Draft pull requests are not supported in this repository.")
        account, fork = self.caller(request), fields["head"].partition(":")[0]
        if fork not in (self.owner, account.login, *account.forks) and fields.get(
            "maintainer_can_modify", True
        ):
            message = "fork_collab Fork collab can't be granted by someone without permission"
            return invalid(resource="PullRequest", field="fork_collab", message=message)
        return self._too_long(request) or Reply(
            self._show_whole_pull(self.add_issue(**fields, author=self.caller(request).login)), 201
        )

    @route("GET", PULL)
    def get_pull(self, request, number):
        pull = self._pull(number)
        return Reply(self._show_whole_pull(pull)) if pull else error(404, "Not Found")

    @route("PATCH", PULL)
    @accepts("title", "body")
    def update_pull(self, request, number):
        return self._edit(request, self._pull(number), self._show_whole_pull)
