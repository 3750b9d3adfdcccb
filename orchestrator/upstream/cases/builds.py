"""Remembers the best build of the node tests that this machine has for each version of their sources."""

import time
import uuid

from packaging.version import Version

from orchestrator.cache import Cache, digest_of
from orchestrator.upstream.cases.building import generator_version
from orchestrator.upstream.cases.installing import WRAPPING_ML_DTYPES, installer_settings
from orchestrator.upstream.cases.versions import generates_node_tests, sources_version
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import Upstream
from orchestrator.values import Value
from orchestrator.words import counted

RETRY_SECONDS = 30 * 60

_BUILDS = Cache("node-test-builds")
_LAST_CHANGE = "last change"


class Build(Value):
    fingerprint: str
    """That of the onnx that built the tests, under which their files are cached."""
    onnx_version: str
    differing: tuple[str, ...]
    """The sources of the tests in which that onnx differs from the commit."""
    wraps_int4: bool
    search: str = ""
    """Stands for the conditions under which nothing better was found."""

    @property
    def flaws(self) -> tuple[int, bool]:
        """The better build sorts first."""
        return len(self.differing), not self.wraps_int4

    @property
    def is_exact(self) -> bool:
        return not any(self.flaws)

    def caveat(self, commit: OnnxCommit) -> str | None:
        caveats = []
        if self.differing:
            caveats.append(
                f"These are the node tests of the installed onnx {self.onnx_version}, not exactly those of "
                f"{commit.commit[:10]}: they differ in {counted(len(self.differing), 'source file')}, such "
                f"as {self.differing[0]}. For the exact ones, install that commit and pass --onnx-python."
            )
        if not self.wraps_int4:
            caveats.append(
                f"The ml_dtypes beside onnx {self.onnx_version} does not wrap values that are out of range, "
                "so the Cast tests of 4- and 2-bit integers may hold wrong data. "
                f"Build them with {WRAPPING_ML_DTYPES}."
            )
        return " ".join(caveats) or None


def saved_build(upstream: Upstream, commit: OnnxCommit) -> Build | None:
    saved = _BUILDS.get(_key(upstream, commit))
    return Build.model_validate_json(saved) if saved else None


def save_build(upstream: Upstream, commit: OnnxCommit, build: Build) -> None:
    before = saved_build(upstream, commit)
    _BUILDS.put(_key(upstream, commit), build.model_dump_json().encode())
    if before is None or before.fingerprint != build.fingerprint:
        _BUILDS.put(_LAST_CHANGE, uuid.uuid4().bytes)


def builds_version() -> bytes | None:
    """Changes when this machine gets tests that it lacked, or better ones. A cached result depends on it."""
    return _BUILDS.get(_LAST_CHANGE)


def retry_period() -> str:
    """An install that failed is worth another try once this changes: with time, or with pip's settings."""
    return digest_of((int(time.time()) // RETRY_SECONDS, installer_settings()))


def _key(upstream: Upstream, commit: OnnxCommit) -> object:
    """A candidate and its release share a build if their sources are the same."""
    has_sources = generates_node_tests(upstream, commit.commit)
    content = sources_version(upstream, commit.commit) if has_sources else commit.commit
    return content, Version(commit.version).release[:2], generator_version(), [*Build.model_fields]
