"""Can the old kernel serve the new version? Runs that version's node tests on it, in a released runtime."""

from collections.abc import Iterable

from orchestrator.git import Snapshot
from orchestrator.kernels.evidence import Experiment
from orchestrator.project import Project
from orchestrator.upstream.cases.loading import find_tests
from orchestrator.upstream.cases.tree import NODE, MissingTests
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.trust import may_run


def try_old_kernels(
    project: Project,
    tree: Snapshot,
    old: OnnxCommit,
    new: OnnxCommit,
    labels: Iterable[str],
    python: str | None = None,
    *,
    asked: bool = False,
) -> dict[str, Experiment]:
    """One experiment for each label, such as `Range-27`. `tree` is the checkout, and `python` as --python.

    The models of a pull request or a fork run only if `asked`, as `may_run` means it.
    """
    labels = list(labels)
    if not labels:
        return {}
    data = find_tests(project.upstream, new)
    if isinstance(data, MissingTests):
        return _not_run(labels, f"the node tests of onnx {new.label} could not be built")
    if not any(path.startswith(NODE) for path in data.files):
        return _not_run(labels, f"onnx {new.label} has no node tests", has_tests=False)
    if not may_run(project.upstream, new.commit, asked=asked):
        return _not_run(labels, "the tests of a pull request or fork run only with `integrate kernels --op`")

    # These import onnx, which is slow.
    from orchestrator.conformance.released import NoRuntimeError, ReleasedRuntime
    from orchestrator.kernels.old_kernels import OldKernels

    runtime = ReleasedRuntime.for_checkout(tree, project.playbook.conformance, python)
    try:
        tried = OldKernels(project, tree, old, new, runtime).try_on(data, labels)
    except NoRuntimeError:
        return _not_run(
            labels, "the tool has no onnxruntime. Install its [onnxruntime] extra, or pass --python"
        )
    return _not_run(labels, "it has no node test that an older version could run", has_tests=False) | tried


def _not_run(labels: Iterable[str], why: str, *, has_tests: bool = True) -> dict[str, Experiment]:
    return {label: Experiment(label=label, not_run=why, has_tests=has_tests) for label in labels}
