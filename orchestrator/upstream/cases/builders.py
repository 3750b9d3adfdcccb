"""Chooses the installed onnx that builds a commit's node tests, and finds how it differs from the commit."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from orchestrator.cache import Cache
from orchestrator.errors import ServiceError, UsageError
from orchestrator.git import glob_matches
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.cases.installing import NoWheelError, install_onnx, newest_published
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.cases.tree import write_files
from orchestrator.upstream.cases.versions import (
    COMPILED_SOURCES,
    PYTHON_SOURCES,
    SOURCES,
    generates_node_tests,
    source_ids,
    wheel_commit,
)
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import read_schemas
from orchestrator.upstream.source import Upstream

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Builder:
    onnx: InstalledOnnx
    differing: tuple[str, ...]
    """The sources of the tests that are not as at the commit."""


@dataclass(frozen=True)
class BuilderSearch:
    upstream: Upstream
    commit: OnnxCommit
    given: Sequence[InstalledOnnx]
    nearby: Interpreter | None
    may_run: bool
    """Whether the commit's own code may run. A published wheel always may."""

    @cached_property
    def builders(self) -> list[Builder]:
        """Best first. The commit's scripts can fail on another build of onnx, so that one comes next."""
        nearest = self._nearest()
        if self.may_run and self._can_take_the_commits_scripts(nearest):
            try:
                return [self._with_the_commits_scripts(nearest), nearest]
            except UsageError as error:
                log.warning("%s", error.cause)
        return [nearest]

    def _nearest(self) -> Builder:
        given = [onnx for onnx in self.given if self._is_of_the_release(onnx)]
        if given:
            return _best([Builder(onnx, self._differing(onnx)) for onnx in given])
        installed = [self._as_builder(onnx) for onnx in self._installed() if self._is_of_the_release(onnx)]
        if any(not builder.differing or builder.onnx.version == self.commit.version for builder in installed):
            return _best(installed)
        try:
            return _best([*installed, self._as_builder(self._wheel())])
        except (NoWheelError, ServiceError):
            if not installed:
                raise
            return _best(installed)

    def _is_of_the_release(self, onnx: InstalledOnnx) -> bool:
        return onnx.release == Version(self.commit.final_version)

    def _installed(self) -> list[InstalledOnnx]:
        found = [InstalledOnnx.own()]
        if self.nearby and self.nearby != Interpreter():
            with suppress(UsageError):
                found.append(InstalledOnnx.of(self.nearby))
        return found

    def _wheel(self) -> InstalledOnnx:
        """That of the commit's version. Until it is published, the one before it in the same series."""
        version = self.commit.version
        try:
            interpreter = install_onnx(version)
        except NoWheelError:
            release = Version(self.commit.final_version)
            nearest = newest_published(f">={release.major}.{release.minor}.0.dev0,<={release}")
            if nearest is None or nearest == version:
                raise
            version, interpreter = nearest, install_onnx(nearest)
        wheel = InstalledOnnx.of(interpreter)
        if wheel.release != Version(Version(version).base_version):
            raise UsageError(
                f"{interpreter.packages} should hold onnx {version}, but gives onnx {wheel.version}.",
                "Delete that folder and run again.",
            )
        return wheel

    def _as_builder(self, wheel: InstalledOnnx) -> Builder:
        differing = self._differing(wheel)
        if not any(glob_matches(path, COMPILED_SOURCES) for path in wheel.sources):
            differing += self._compiled_since(wheel.version)
        return Builder(wheel, differing)

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        """As `InstalledOnnx.sources`, at the commit."""
        snapshot = self.upstream.snapshot(self.commit.commit)
        files = snapshot.read_many(snapshot.glob(*(f"onnx/{glob}" for glob in SOURCES)))
        return {path.removeprefix("onnx/"): text.replace(b"\r\n", b"\n") for path, text in files.items()}

    def _differing(self, onnx: InstalledOnnx) -> tuple[str, ...]:
        """Many commits share a version number, so the code is compared, as far as this onnx ships it."""
        shipped = [glob for glob in SOURCES if any(glob_matches(path, [glob]) for path in onnx.sources)]
        paths = {*onnx.sources, *(path for path in self._sources if glob_matches(path, shipped))}
        return tuple(sorted(path for path in paths if self._sources.get(path) != onnx.sources.get(path)))

    def _compiled_since(self, version: str) -> tuple[str, ...]:
        """For a wheel without C++ sources: those that differ from the commit that it was built from."""
        origin, commit = wheel_commit(self.upstream, self.commit, version), self.commit.commit
        in_wheel = source_ids(self.upstream, origin) if origin else {}
        changed = {path for path, _ in in_wheel.items() ^ source_ids(self.upstream, commit).items()}
        return tuple(sorted(path for path in changed if glob_matches(path, COMPILED_SOURCES)))

    def _can_take_the_commits_scripts(self, builder: Builder) -> bool:
        scripts = _python_files(builder.differing)
        if not scripts or not generates_node_tests(self.upstream, self.commit.commit):
            return False
        if len(scripts) == len(builder.differing):
            return True
        # A script for one version of an op makes wrong tests if the library stamps them with another.
        try:
            schemas = read_schemas(self.upstream, self.commit.commit)
        except UsageError:
            return False
        newest = {(name, schemas.history(domain, name)[-1].version) for domain, name in schemas.ops}
        return newest <= set(builder.onnx.newest_ops)

    def _with_the_commits_scripts(self, builder: Builder) -> Builder:
        """A copy of its package in which the Python sources of the tests are those of the commit."""
        package, replaced = Path(builder.onnx.folder), _python_files(builder.differing)
        scripts = {path: self._sources[path] for path in replaced if path in self._sources}

        def fill(folder: Path) -> None:
            log.info("Taking the test scripts of %s into onnx %s", self.commit.label, builder.onnx.version)
            shutil.copytree(package, folder / "onnx", ignore=shutil.ignore_patterns("__pycache__", "*.pb"))
            for libraries in package.parent.glob("onnx.libs"):  # a wheel's library finds them beside it
                shutil.copytree(libraries, folder / libraries.name)
            for path in replaced:
                (folder / "onnx" / path).unlink(missing_ok=True)
            write_files(folder / "onnx", scripts)

        folder = Cache("onnx-with-scripts").folder((builder.onnx.fingerprint, replaced, scripts), fill)
        onnx = InstalledOnnx.of(replace(builder.onnx.interpreter, overlay=folder))
        compiled = set(builder.differing) - set(replaced)
        return Builder(onnx, tuple(sorted(compiled.union(self._differing(onnx)))))


def _python_files(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if glob_matches(path, PYTHON_SOURCES)]


def _best(builders: Sequence[Builder]) -> Builder:
    return min(builders, key=lambda builder: (len(builder.differing), not builder.onnx.wraps_int4))
