"""What git alone says about a commit's test data: whether it is stored, and when it is the same."""

from packaging.version import Version

from orchestrator.cache import digest_of
from orchestrator.git import glob_matches
from orchestrator.upstream.commits import blobs_at
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import TEST_DATA, Upstream

PYTHON_SOURCES = (
    "backend/test/case/*.py",
    "backend/test/case/node/**/*.py",
    "reference/**/*.py",
    "helper.py",
    "numpy_helper.py",
)
"""Below `onnx/`: the scripts of the node tests, and the code that computes and writes their values."""
COMPILED_SOURCES = ("defs/**/*.cc",)
"""The schemas, which give each test its opset, and the function bodies of the `_expanded` tests."""
SOURCES = (*PYTHON_SOURCES, *COMPILED_SOURCES)

NODE_DATA = f"{TEST_DATA}/node"
_SCRIPTS = "onnx/backend/test/case"


def data_version(upstream: Upstream, commit: str) -> str:
    """Changes whenever the test data can have changed. It builds nothing, and every clone finds the same.

    For generated tests it also changes with an edit of their sources that leaves every test as it was.
    """
    stored = upstream.repository.object_at(commit, TEST_DATA)
    sources = sources_version(upstream, commit) if generates_node_tests(upstream, commit) else None
    # Ticks in issues depend on this value, so the same data must give the same value in later releases.
    return digest_of((stored, sources))[:10]


def stores_node_tests(upstream: Upstream, commit: str) -> bool:
    """The folder alone is no sign, since a README may stay behind in it."""
    return bool(upstream.repository.trees.subfolders(commit, NODE_DATA))


def generates_node_tests(upstream: Upstream, commit: str) -> bool:
    """Whether the commit has only the scripts that make the tests, as from 1.23 on.

    Also true if onnx has moved the scripts. Its tests then count as not built, and not as absent.
    """
    if stores_node_tests(upstream, commit):
        return False
    return bool(upstream.repository.object_at(commit, _SCRIPTS) or _last_edit(upstream, commit, _SCRIPTS))


def wheel_commit(upstream: Upstream, onnx: OnnxCommit, version: str) -> str | None:
    """The commit that the wheel of a version in `onnx`'s series is built from, if that is known."""
    if tagged := upstream.repository.commit_of(f"refs/tags/v{version}"):
        return tagged
    if version == onnx.version and Version(version).is_prerelease:
        # A candidate has no tag. It is built from the commit that sets its number.
        return _last_edit(upstream, onnx.commit, "VERSION_NUMBER")
    return None


def _last_edit(upstream: Upstream, commit: str, path: str) -> str | None:
    return upstream.repository.read("rev-list", "-1", commit, "--", path, about=[commit]) or None


def sources_version(upstream: Upstream, commit: str) -> str:
    """Equal for two commits that generate their node tests from the same code."""
    return digest_of(sorted(source_ids(upstream, commit).items()))


def source_ids(upstream: Upstream, commit: str) -> dict[str, str]:
    """git's id of each file of `SOURCES`, by its path below `onnx/`."""
    places = (f"onnx/{glob.partition('*')[0]}" for glob in SOURCES)
    ids = blobs_at(upstream.repository, commit, places)
    in_package = {path.removeprefix("onnx/"): id_ for path, id_ in ids.items()}
    return {path: id_ for path, id_ in in_package.items() if glob_matches(path, SOURCES)}
