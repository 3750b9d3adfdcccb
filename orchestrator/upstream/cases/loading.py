"""The test data of an onnx commit: from git where it is there, else built by an onnx of that version."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.version import Version

from orchestrator.errors import UsageError
from orchestrator.git import Snapshot, glob_matches
from orchestrator.upstream.cases.building import SOURCES, InstalledOnnx
from orchestrator.upstream.cases.installing import WRAPPING_ML_DTYPES, install_onnx
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.cases.tree import DataTree, Origin
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import Upstream


@dataclass
class CaseLoader:
    upstream: Upstream
    given: tuple[Interpreter, ...] = ()
    """From --onnx-python. Each serves the commits of its own version."""
    nearby: Interpreter | None = None
    """An environment that may happen to hold the right onnx, such as that of the user's runtime."""
    builders: dict[str, InstalledOnnx] = field(default_factory=dict, init=False)
    """The onnx that built the cases of each commit loaded so far."""

    def load_all(self, commits: Sequence[OnnxCommit]) -> list[DataTree]:
        """The data of one commit, or of two that are to be compared."""
        stored = [DataTree.in_git(self.upstream.snapshot(c.commit), f"onnx {c.label}") for c in commits]
        unstored = {c.commit: c for c, tree in zip(commits, stored, strict=True) if not tree.has_node_cases}
        if unstored:
            self._choose_builders(list(unstored.values()))
        return [self._completed(tree, commit) for commit, tree in zip(commits, stored, strict=True)]

    def _completed(self, stored: DataTree, commit: OnnxCommit) -> DataTree:
        builder = self.builders.get(commit.commit)
        if builder is None or stored.snapshot is None:
            return stored
        caveat = _caveat(builder, stored.snapshot)
        origin = Origin(source="built", label=stored.origin.label, built_with=builder.version, caveat=caveat)
        return DataTree(origin, {**stored.files, **builder.node_cases()}, stored.snapshot)

    def _choose_builders(self, commits: list[OnnxCommit]) -> None:
        given = [InstalledOnnx.of(interpreter) for interpreter in self.given]
        for onnx in given:
            if all(onnx.release != Version(commit.final_version) for commit in commits):
                raise UsageError(
                    f"{onnx.interpreter.python} has onnx {onnx.version}, which cannot build the tests of "
                    f"onnx {' or '.join(commit.label for commit in commits)}.",
                    f"Install onnx {commits[0].version} there, or leave --onnx-python out.",
                )
        self.builders = {commit.commit: self._builder_for(commit, given) for commit in commits}
        if len(set(self.builders.values())) < len(commits):
            raise UsageError(
                f"The node tests of onnx {' and '.join(commit.label for commit in commits)} would be built "
                "by one and the same installed onnx, so no change between them could show.",
                "Install each commit in an environment of its own, and pass --onnx-python for each.",
            )

    def _builder_for(self, commit: OnnxCommit, given: list[InstalledOnnx]) -> InstalledOnnx:
        wanted, snapshot = Version(commit.final_version), self.upstream.snapshot(commit.commit)
        fitting = [onnx for onnx in given if onnx.release == wanted]
        fitting = fitting or [onnx for onnx in self._installed() if onnx.release == wanted]
        if len(fitting) > 1:
            fitting.sort(key=lambda onnx: len(_differing_sources(onnx, snapshot)))
        builder = fitting[0] if fitting else InstalledOnnx.of(install_onnx(commit.version))
        if builder.release != wanted:
            raise UsageError(
                f"{builder.interpreter.packages} should hold onnx {commit.version}, "
                f"but gives onnx {builder.version}.",
                "Delete that folder and run again.",
            )
        return builder

    def _installed(self) -> Iterator[InstalledOnnx]:
        yield InstalledOnnx.own()
        if self.nearby and self.nearby != Interpreter():
            with suppress(UsageError):
                yield InstalledOnnx.of(self.nearby)


def _caveat(builder: InstalledOnnx, snapshot: Snapshot) -> str | None:
    caveats = []
    if differing := _differing_sources(builder, snapshot):
        caveats.append(
            f"These are the node tests of the installed onnx {builder.version}, not exactly those of "
            f"{snapshot.commit[:10]}: {len(differing)} of their source files differ, such as {differing[0]}. "
            "For the exact ones, install that commit and pass --onnx-python."
        )
    if not builder.wraps_int4:
        caveats.append(
            f"The ml_dtypes beside onnx {builder.version} does not wrap values that are out of range, so "
            f"the Cast tests of 4- and 2-bit integers may hold wrong data. "
            f"Build them with {WRAPPING_ML_DTYPES}."
        )
    return " ".join(caveats) or None


def _differing_sources(builder: InstalledOnnx, snapshot: Snapshot) -> list[str]:
    """A version number stays the same over many commits, so the code that makes the cases is compared."""
    installed = builder.sources
    shipped = [f"onnx/{glob}" for glob in SOURCES if any(glob_matches(path, [glob]) for path in installed)]
    at_commit = {
        path.removeprefix("onnx/"): text.replace(b"\r\n", b"\n")
        for path, text in snapshot.read_many(snapshot.glob(*shipped)).items()
    }
    return sorted(path for path in {*at_commit, *installed} if at_commit.get(path) != installed.get(path))
