"""Which onnx a run tests, and against which it compares, from what a person asked."""

from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.project import Project
from orchestrator.upstream.refs import OnnxCommit, resolve
from orchestrator.upstream.source import Upstream


def onnx_to_test(project: Project | None, upstream: Upstream, ref: str | None) -> OnnxCommit:
    if ref is not None:
        return resolve(upstream, ref)
    if project is None:
        raise UsageError(
            "This is no checkout of a known project, so there is no pinned onnx to test.",
            "Name a REF, such as rel-1.22.0, or pass --repo DIR.",
        )
    return project.onnx_at(None)


def onnx_before_the_bump(project: Project | None, config: Path | None) -> OnnxCommit:
    if project is None:
        raise UsageError(
            "--changed needs the onnx from before the bump, and this is no known checkout.",
            "Name it with --from REF, or pass --repo DIR.",
        )
    return project.with_config(config).onnx_before()  # the config names the base branch
