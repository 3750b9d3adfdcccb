"""What the parts of the GitHub fake share."""

from tests.fakes.server import Reply

REPO = "/repos/[^/]+/[^/]+"
ACTIONS_BOT = "github-actions[bot]"
PAGING = ("per_page", "page")


def accepts(*names):
    """The query parameters and body fields of a route. Any other is rejected."""

    def mark(function):
        function.accepts = set(names)
        return function

    return mark


def error(status, message, **headers):
    return Reply({"message": message, "status": str(status)}, status, headers)


def invalid(**problem):
    return Reply({"message": "Validation Failed", "errors": [{"code": "custom", **problem}]}, 422)
