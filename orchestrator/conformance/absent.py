"""Tests that an installed onnx built in place of a commit's, and that the commit does not have."""

import re
from collections.abc import Sequence

from orchestrator.conformance.model import Result
from orchestrator.conformance.suite import plain_form
from orchestrator.git import Snapshot
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.schemas import Schemas

_SCRIPTS = "backend/test/case/node/"
_QUOTED = re.compile(rb"""["'](\w+)["']""")


def only_installed(results: Sequence[Result], builder: InstalledOnnx, commit: Snapshot) -> set[str]:
    """Those whose name or op stands in the installed scripts, and in none of the commit's."""
    if not results or not commit.exists(f"onnx/{_SCRIPTS}__init__.py"):
        return set()
    installed = b"\n".join(text for path, text in builder.sources.items() if path.startswith(_SCRIPTS))
    at_commit = b"\n".join(commit.read_many(commit.glob(f"onnx/{_SCRIPTS}**/*.py")).values())
    new = {word.decode() for word in {*_QUOTED.findall(installed)} - {*_QUOTED.findall(at_commit)}}
    return {each.test for each in results if each.op in new or plain_form(each.test) in new}


def needing_other_schemas(results: Sequence[Result], schemas: Schemas) -> set[str]:
    """Those that lack the kernel for a version of an op which is not among the commit's `schemas`."""
    known = {(schema.name, schema.version) for schema in schemas}
    gaps = ((each.test, each.kernel) for each in results if each.kernel)
    return {test for test, gap in gaps if gap.version and (gap.op, gap.version) not in known}
