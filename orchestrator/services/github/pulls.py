"""Pull requests. Reads are retried; each write is one try."""

from orchestrator.services import retry
from orchestrator.services.github.endpoint import Endpoint
from orchestrator.services.github.issues import fit_title
from orchestrator.services.github.model import Pull


class Pulls:
    def __init__(self, api: Endpoint, web_url: str) -> None:
        self._api = api
        self._web_url = web_url

    def check_readable(self) -> None:
        retry.read(lambda: self._api.get("", per_page=1))

    def get(self, number: int) -> Pull | None:
        pull = self._api.find(Pull, f"/{number}")
        return self._with_url(pull) if pull else None

    def with_head(self, head: str) -> list[Pull]:
        """Open or closed, oldest first. GitHub ignores the filter unless `head` is `owner:branch`."""
        listed = map(self._with_url, self._api.all(Pull, "", head=head, state="all"))
        return sorted((pull for pull in listed if comes_from(pull, head)), key=lambda pull: pull.number)

    def create(self, *, title: str, body: str, head: str, base: str, **options: bool) -> Pull:
        reply = self._api.write(
            "POST", "", title=fit_title(title), body=body, head=head, base=base, **options
        )
        return self._with_url(reply.one(Pull))

    def edit(self, number: int, body: str) -> None:
        self._api.write("PATCH", f"/{number}", body=body)

    def _with_url(self, pull: Pull) -> Pull:
        return pull.at(f"{self._web_url}/pull/{pull.number}")


def comes_from(pull: Pull, head: str) -> bool:
    owner, _, branch = head.partition(":")
    its_owner, _, its_branch = (pull.head.label or pull.head.ref).rpartition(":")
    return branch in (pull.head.ref, its_branch) and its_owner.casefold() in ("", owner.casefold())
