"""Checks each request to the Azure DevOps fake against what the specifications allow."""

import functools

from tests.fakes.server import Reply, route

READ, EXECUTE, TEST = "vso.build", "vso.build_execute", "vso.test"
RUN_FIELDS = {
    "previewRun": bool,
    "templateParameters": {"*": str},
    "resources": {
        "repositories": {"self": {"refName": str, "version": str}},
        "pipelines": {"*": {"version": str}},
    },
}
BUILD_FIELDS = {
    "definition": {"id": int},
    "sourceBranch": str,
    "sourceVersion": str,
    "templateParameters": {"*": str},
    "tags": list,
}


class Refusal(Exception):
    def __init__(self, status, message, **details):
        self.reply = Reply({"message": message, "typeKey": "VssServiceException", **details}, status)


def api(method, path, scope, query="", body=None):
    """A route of the project, with the query parameters and body fields that the fake implements."""

    def wrap(function):
        @route(method, f"/contoso/(?P<project>[^/]+)/_apis/{path}")
        @functools.wraps(function)
        def checked(self, request, project, **groups):
            strays = sorted(request.query.keys() - set(query.split()))
            strays += list(_stray_fields(request.json, body)) if body else []
            if f"api-version={self.api_version}" not in request.headers.get("Accept", ""):
                strays.append("api-version")
            if strays:
                return self.reject(f"{request.kind} with {strays}")
            try:
                if project.lower() != self.project.lower():
                    raise Refusal(404, f"TF200016: The following project does not exist: {project}.")
                if scope not in self.scopes:
                    return Reply(None, 401)
                return function(self, request, **groups)
            except Refusal as refusal:
                return refusal.reply

        return checked

    return wrap


def _stray_fields(value, shape, where="body"):
    if not isinstance(value, dict if isinstance(shape, dict) else shape):
        yield where
    elif isinstance(shape, dict):
        for name, inner in value.items():
            yield from _stray_fields(inner, shape.get(name, shape.get("*", ())), f"{where}.{name}")
