"""Failures that count as skipped, because they say nothing about the commit of onnx or the project."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress

from orchestrator.conformance.model import Cause, Result
from orchestrator.conformance.suite import plain_form
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules
from orchestrator.project import Project
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.cases.loading import CaseLoader
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import Schemas, read_schemas
from orchestrator.words import counted, listing

log = logging.getLogger(__name__)

_SCRIPTS = "backend/test/case/node/"
_QUOTED = re.compile(rb"""["'](\w+)["']""")


def absent_from_the_commit(failures: list[Result], onnx: OnnxCommit, loader: CaseLoader) -> dict[str, str]:
    """The reason, for each test that only the installed onnx has which built the tests for the commit."""
    if not failures or (builder := loader.builder_of(onnx)) is None:
        return {}
    tests = only_installed(failures, builder, loader.upstream.snapshot(onnx.commit))
    if any(result.kernel for result in failures):
        with suppress(UsageError):  # unreadable schemas are for `integrate ops` to explain
            tests |= needing_other_schemas(failures, read_schemas(loader.upstream, onnx.commit))
    reason = f"It fails, but only the installed onnx {builder.version} has it in this form."
    if tests:
        log.warning(
            "Not counting %s, which %s does not have in that form.",
            listing(sorted(tests), 3),
            onnx.commit[:10],
        )
    return dict.fromkeys(sorted(tests), reason)


def irrelevant_to_a_compiler(failures: list[Result], project: Project | None) -> dict[str, str]:
    """The reason, for each test that lacks a kernel. For a compiler, onnxruntime only checks onnx's tests."""
    if project is None or project.playbook.table(OpsRules).project_kind != "compiler":
        return {}
    lacking = [result for result in failures if result.cause is Cause.MISSING_KERNEL]
    if lacking:
        log.warning("Not counting %s for which onnxruntime lacks a kernel.", counted(len(lacking), "test"))
    reason = "onnxruntime lacks a kernel for it, which says nothing of this project."
    return {result.test: reason for result in lacking}


def only_installed(results: Sequence[Result], builder: InstalledOnnx, commit: Snapshot) -> set[str]:
    """The tests whose name or op is in the installed scripts, and in none of the commit's."""
    if not results or not commit.exists(f"onnx/{_SCRIPTS}__init__.py"):
        return set()
    installed = b"\n".join(text for path, text in builder.sources.items() if path.startswith(_SCRIPTS))
    at_commit = b"\n".join(commit.read_many(commit.glob(f"onnx/{_SCRIPTS}**/*.py")).values())
    new = {word.decode() for word in {*_QUOTED.findall(installed)} - {*_QUOTED.findall(at_commit)}}
    return {result.test for result in results if result.op in new or plain_form(result.test) in new}


def needing_other_schemas(results: Sequence[Result], schemas: Schemas) -> set[str]:
    """Those that lack the kernel for a version of an op which is not among the commit's `schemas`."""
    known = {(schema.name, schema.version) for schema in schemas}
    gaps = ((result.test, result.kernel) for result in results if result.kernel)
    return {test for test, gap in gaps if gap.version and (gap.op, gap.version) not in known}
