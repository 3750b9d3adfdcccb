"""Retried reads, paged lists and single writes below one path."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from orchestrator.services import retry
from orchestrator.services.github.replies import P, Reply
from orchestrator.services.github.transport import Transport

PAGE_SIZE = 100


@dataclass(frozen=True)
class Endpoint:
    transport: Transport
    root: str
    permission: str
    """As a fine-grained token or a workflow spells it, such as `issues`."""

    def get(self, path: str, **query: str | int) -> Reply:
        """One try."""
        return self.transport.send(
            "GET", self.root + path, permission=f"{self.permission}: read", query=query
        )

    def write(self, verb: str, path: str, **body: object) -> Reply:
        """One try: only the caller knows how to tell whether a write took effect."""
        needed = f"{self.permission}: write"
        return self.transport.send(verb, self.root + path, permission=needed, body=body or None)

    def find(self, kind: type[P], path: str) -> P | None:
        return retry.unless_gone(lambda: retry.read(lambda: self.get(path).one(kind)))

    def pages(
        self, kind: type[P], path: str, key: str | None = None, /, **query: str | int
    ) -> Iterator[list[P]]:
        """Reads each page when it is asked for. `key` names the list where the reply is an object."""

        def read_page(query: dict[str, str | int]) -> tuple[list[P], Reply]:
            reply = self.get(path, **query)
            return reply.many(kind, key), reply

        query["per_page"] = PAGE_SIZE
        previous: list[P] | None = None
        while True:
            items, reply = retry.read(partial(read_page, query))
            if items == previous:  # the page was ignored
                return
            yield items
            if link := reply.next_page:
                # Only the link's query is used, so the token goes nowhere but to the configured address.
                query = {**query, **dict(parse_qsl(urlsplit(link).query))}
            elif len(items) == PAGE_SIZE and "link" not in reply.headers:  # a proxy can drop the header
                query = {**query, "page": int(query.get("page", 1)) + 1}
            else:
                return
            previous = items

    def all(self, kind: type[P], path: str, key: str | None = None, /, **query: str | int) -> list[P]:
        return [item for page in self.pages(kind, path, key, **query) for item in page]
