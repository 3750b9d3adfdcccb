"""Holds the GitHub fake against GitHub's OpenAPI description, in every call that the given tests make."""

import argparse
import json
import re
import sys
from pathlib import Path

import pytest

from orchestrator.services.github import replies
from orchestrator.services.github.model import Payload
from tests.fakes.github import FakeGitHub

TYPES = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


class Contract:
    def __init__(self, description):
        self.description = description
        self.routes = [
            (re.compile(re.sub(r"\\\{\w+\\\}", "[^/]+", re.escape(path))), path, operations)
            for path, operations in sorted(description["paths"].items(), key=lambda it: it[0].count("{"))
        ]
        self.calls = 0
        self.operations = set()
        self.faults = set()
        self.unsent = {}

    def resolved(self, node):
        while "$ref" in node:
            *_, kind, name = node["$ref"].split("/")
            node = self.description["components"][kind][name]
        return node

    def check_call(self, request, reply):
        path, operations = next(
            (path, ops) for rule, path, ops in self.routes if rule.fullmatch(request.path)
        )
        operation, name = operations[request.method.lower()], f"{request.method} {path}"
        self.calls += 1
        self.operations.add(name)
        known = {self.resolved(parameter)["name"] for parameter in operation.get("parameters", ())}
        known.add("after")  # the cursor in a Link header, which the description leaves out
        self.faults |= {f"{name} has no parameter {key}" for key in request.query.keys() - known}
        if request.body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            self.faults.update(self.differences(request.json, schema, f"{name} body"))
        if reply.status < 300:
            if (answer := operation["responses"].get(str(reply.status))) is None:
                self.faults.add(f"{name} never answers {reply.status}")
            elif reply.body:
                schema = self.resolved(answer)["content"]["application/json"]["schema"]
                self.faults.update(self.differences(json.loads(reply.body), schema, name))

    def differences(self, value, schema, where):
        schema = self.resolved(schema)
        if value is None and schema.get("nullable"):
            return []
        if choices := schema.get("oneOf") or schema.get("anyOf"):
            return min((self.differences(value, choice, where) for choice in choices), key=len)
        properties = dict(schema.get("properties", {}))
        for part in schema.get("allOf", ()):
            properties |= self.resolved(part).get("properties", {})
        if not isinstance(value, TYPES.get(schema.get("type"), object)) or value not in schema.get(
            "enum", [value]
        ):
            return [f"{where} is never {value!r}"]
        if isinstance(value, list):
            return [
                fault for item in value for fault in self.differences(item, schema["items"], f"{where}[]")
            ]
        faults = []
        for key, item in value.items() if isinstance(value, dict) and properties else ():
            if key in properties:
                faults += self.differences(item, properties[key], f"{where}.{key}")
            else:
                faults.append(f"{where} has no {key}")
        return faults

    def note_what_is_read(self, payload, where):
        """A field that the tool reads and the fake never sends is not tested."""
        unsent = type(payload).model_fields.keys() - payload.model_fields_set
        self.unsent[where] = self.unsent.get(where, unsent) & unsent
        for name in payload.model_fields_set:
            value = getattr(payload, name)
            for item in value if isinstance(value, tuple) else [value]:
                if isinstance(item, Payload):
                    self.note_what_is_read(item, type(item).__name__)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("description", type=Path, help="api.github.com.json")
    parser.add_argument("tests", nargs="*", default=["tests/github", "tests/report"])
    arguments = parser.parse_args()
    contract = Contract(json.loads(arguments.description.read_bytes()))
    serve, parse = FakeGitHub._serve, replies._parse

    def checked_serve(fake, request):
        reply, fault = serve(fake, request)
        if fault is None and request.kind not in ("", "download_log"):
            contract.check_call(request, reply)
        return reply, fault

    def noted_parse(kind, data):
        payload = parse(kind, data)
        contract.note_what_is_read(payload, kind.__name__)
        return payload

    FakeGitHub._serve, replies._parse = checked_serve, noted_parse
    failed = pytest.main(["-q", *arguments.tests])
    print(f"{contract.calls:,} calls of {len(contract.operations)} operations, {len(contract.faults)} faults")
    print(*sorted(contract.faults), sep="\n")
    print("Read and never sent:", {kind: sorted(names) for kind, names in contract.unsent.items() if names})
    sys.exit(bool(failed or contract.faults))


if __name__ == "__main__":
    main()
