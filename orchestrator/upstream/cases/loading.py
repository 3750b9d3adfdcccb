"""The one source of an onnx commit's test data: git where it is stored, else a build that is cached."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from packaging.version import Version

from orchestrator.cache import digest_of
from orchestrator.errors import ServiceError, UsageError
from orchestrator.upstream.cases.builders import Builder, BuilderSearch
from orchestrator.upstream.cases.building import InstalledOnnx, cached_node_cases
from orchestrator.upstream.cases.builds import Build, retry_period, save_build, saved_build
from orchestrator.upstream.cases.installing import NoWheelError
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.cases.tree import DataTree, MissingTests, Obstacle, Origin
from orchestrator.upstream.cases.versions import (
    data_version,
    generates_node_tests,
    sources_version,
    stores_node_tests,
)
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import Upstream
from orchestrator.upstream.trust import may_run

log = logging.getLogger(__name__)


def find_tests(upstream: Upstream, commit: OnnxCommit) -> DataTree | MissingTests:
    """For the steps, which go on without the tests if need be. It never runs a pull request's code."""
    return _loader_of_the_steps(upstream).find(commit)


@lru_cache(maxsize=1)
def _loader_of_the_steps(upstream: Upstream) -> "CaseLoader":
    """They share one, so that a run reads the tests once, and tries to install an onnx once."""
    return CaseLoader(upstream)


def build_with(
    pythons: Sequence[str], upstream: Upstream, commits: Sequence[OnnxCommit], *, dry_run: bool
) -> None:
    """For --onnx-python. `find_tests` then finds these tests in the cache, in later commands too."""
    if pythons:
        loader = CaseLoader(upstream, Interpreter.all_named(pythons), asked=not dry_run)
        loader.build_with_given(commits)


def has_other_data(upstream: Upstream, old: OnnxCommit, new: OnnxCommit) -> bool:
    """Whether the test data differs between two commits. In doubt it does."""
    if data_version(upstream, old.commit) == data_version(upstream, new.commit):
        return False
    # A patch release often edits a source of the tests and changes none of them. Only a build shows that.
    is_same_series = Version(old.version).release[:2] == Version(new.version).release[:2]
    if not is_same_series or not all(generates_node_tests(upstream, onnx.commit) for onnx in (old, new)):
        return True
    before, after = find_tests(upstream, old), find_tests(upstream, new)
    if isinstance(before, MissingTests) or isinstance(after, MissingTests):
        return True
    return bool(before.origin.caveat or after.origin.caveat) or before.files != after.files


def can_be_compared(upstream: Upstream, old: DataTree, new: DataTree) -> bool:
    """False if one build stands in for two commits whose sources differ, since no change could show."""
    if old.build is None or old.build != new.build:
        return True
    assert old.snapshot
    assert new.snapshot
    return sources_version(upstream, old.snapshot.commit) == sources_version(upstream, new.snapshot.commit)


@dataclass
class CaseLoader:
    upstream: Upstream
    given: tuple[Interpreter, ...] = ()
    """From --onnx-python. Each serves the commits of its own release."""
    nearby: Interpreter | None = None
    """An environment that may happen to hold the right onnx, such as that of the user's runtime."""
    asked: bool = False
    """The user's command says to run the commit's code, even that of a pull request or a fork."""
    _searches: dict[str, BuilderSearch] = field(default_factory=dict, init=False)
    _files: dict[str, dict[str, bytes]] = field(default_factory=dict, init=False)
    _trees: dict[tuple[str, Build | None], DataTree] = field(default_factory=dict, init=False)
    _missing: dict[tuple[str, str], MissingTests] = field(default_factory=dict, init=False)

    def load_all(self, commits: Sequence[OnnxCommit]) -> list[DataTree]:
        """The data of one commit, or of two that are to be compared."""
        self.build_with_given(commits)
        trees = [self._tree(commit, self._build_if_not_stored(commit)) for commit in commits]
        if len(trees) == 2 and not can_be_compared(self.upstream, *trees):
            raise UsageError(
                f"The node tests of onnx {' and '.join(commit.label for commit in commits)} would be built "
                "by one and the same installed onnx, so no change between them could show.",
                "Install each commit in an environment of its own, and pass --onnx-python for each.",
            )
        return trees

    def find(self, commit: OnnxCommit) -> DataTree | MissingTests:
        """Tests that are not available are a result here, not an error."""
        attempt = commit.commit, retry_period()
        if not generates_node_tests(self.upstream, commit.commit):
            return self._tree(commit, None)
        if attempt in self._missing and self._saved(commit) is None:
            return self._missing[attempt]
        try:
            return self._tree(commit, self._best_build(commit))
        except (UsageError, ServiceError, OSError) as error:
            log.warning("%s", getattr(error, "cause", error))  # it can name local paths, so it is only logged
            self._missing[attempt] = MissingTests(onnx=commit.bare, obstacle=_obstacle(error))
            return self._missing[attempt]

    def builder_of(self, commit: OnnxCommit) -> InstalledOnnx | None:
        """An onnx with the same sources as the one that built the commit's tests. This may install it."""
        if stores_node_tests(self.upstream, commit.commit) or (build := self._saved(commit)) is None:
            return None
        with suppress(UsageError, ServiceError):
            for builder in self._search(commit).builders:
                if builder.differing == build.differing:
                    return builder.onnx
        return None

    def build_with_given(self, commits: Sequence[OnnxCommit]) -> None:
        unstored = [commit for commit in commits if not stores_node_tests(self.upstream, commit.commit)]
        if not self.given or not unstored:
            return
        if not all(map(self._may_run, unstored)):
            log.warning("--onnx-python is not used: a dry run runs no code of a pull request or fork.")
            self.given = ()
        for onnx in self._given_onnx:
            served = [commit for commit in unstored if onnx.release == Version(commit.final_version)]
            if not served:
                raise UsageError(
                    f"{onnx.interpreter.python} has onnx {onnx.version}, which cannot build the tests of "
                    f"onnx {' or '.join(commit.label for commit in unstored)}.",
                    f"Install onnx {unstored[-1].version} there, or leave --onnx-python out.",
                )
            for commit in served:
                self._build(commit)

    @cached_property
    def _given_onnx(self) -> list[InstalledOnnx]:
        return [InstalledOnnx.of(interpreter) for interpreter in self.given]

    def _may_run(self, commit: OnnxCommit) -> bool:
        return may_run(self.upstream, commit.commit, asked=self.asked)

    def _build_if_not_stored(self, commit: OnnxCommit) -> Build | None:
        return None if stores_node_tests(self.upstream, commit.commit) else self._best_build(commit)

    def _best_build(self, commit: OnnxCommit) -> Build:
        saved = self._saved(commit)
        if saved is None:
            return self._build(commit)
        if saved.is_exact or saved.search == self._conditions(commit, saved):
            return saved
        try:
            return self._build(commit)
        except (UsageError, ServiceError) as error:
            log.debug("No better build: %s", error.cause)
            return self._save(commit, saved)

    def _conditions(self, commit: OnnxCommit, build: Build) -> str:
        """While these stay the same, another search would find no better onnx to build with."""
        waits_for_a_wheel = build.onnx_version != commit.version
        period = retry_period() if waits_for_a_wheel else None
        return digest_of((commit.version, commit.tag, self._may_run(commit), period))

    def _saved(self, commit: OnnxCommit) -> Build | None:
        """Only one whose files are still in the cache."""
        build = saved_build(self.upstream, commit)
        if build and build.fingerprint not in self._files:
            files = cached_node_cases(build.fingerprint)
            if files is None:
                return None
            self._files[build.fingerprint] = files
        return build

    def _search(self, commit: OnnxCommit) -> BuilderSearch:
        key = digest_of((commit.commit, retry_period()))
        search = BuilderSearch(self.upstream, commit, self._given_onnx, self.nearby, self._may_run(commit))
        return self._searches.setdefault(key, search)

    def _build(self, commit: OnnxCommit) -> Build:
        """With the best onnx at hand. A saved build stays if it is at least as good."""
        *preferred, last = self._search(commit).builders
        for builder in preferred:
            try:
                return self._build_by(builder, commit)
            except UsageError as error:
                log.warning("The test scripts of %s are not used. %s", commit.label, error.cause)
        return self._build_by(last, commit)

    def _build_by(self, builder: Builder, commit: OnnxCommit) -> Build:
        onnx, saved = builder.onnx, self._saved(commit)
        build = Build(
            fingerprint=onnx.fingerprint,
            onnx_version=onnx.version,
            differing=builder.differing,
            wraps_int4=onnx.wraps_int4,
        )
        if saved and (saved.is_exact or saved.flaws < build.flaws):
            return self._save(commit, saved)
        self._files[build.fingerprint] = onnx.node_cases()
        return self._save(commit, build)

    def _save(self, commit: OnnxCommit, build: Build) -> Build:
        build = build.model_copy(update={"search": self._conditions(commit, build)})
        save_build(self.upstream, commit, build)
        return build

    def _tree(self, commit: OnnxCommit, build: Build | None) -> DataTree:
        if (commit.commit, build) not in self._trees:
            label = f"onnx {commit.label}"
            tree = DataTree.in_git(self.upstream.snapshot(commit.commit), label)
            if build:
                caveat = build.caveat(commit)
                origin = Origin(source="built", label=label, built_with=build.onnx_version, caveat=caveat)
                files = {**tree.files, **self._files[build.fingerprint]}
                tree = DataTree(origin, files, tree.snapshot, build.fingerprint, bool(build.differing))
            self._trees[commit.commit, build] = tree
        return self._trees[commit.commit, build]


def _obstacle(error: Exception) -> Obstacle:
    if isinstance(error, NoWheelError):
        return "no-wheel"
    return "no-index" if isinstance(error, ServiceError) else "build-failed"
