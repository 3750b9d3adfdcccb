"""Runs the builds, and on a failure finds out whose fault it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.cache import Results
from orchestrator.failure_kinds import Owner
from orchestrator.preflight import output
from orchestrator.preflight.building import INSTALL, Builder, Built, Ending, has_cmake, toolchain
from orchestrator.preflight.origin import brought_by
from orchestrator.preflight.results import Check, Status
from orchestrator.preflight.subject import Side, Subject
from orchestrator.preflight.summary import Build, PreflightSummary
from orchestrator.upstream.trust import may_run

NO_CMAKE = f"CMake is not installed. To get a toolchain: `{INSTALL}`"
_NOT_ASKED = "This onnx is a pull request or fork, whose code runs only when you ask: `integrate preflight`."

_RESULTS = Results("preflight", Check)


def cached(summary: PreflightSummary) -> Iterator[Check]:
    """What this machine's tools have decided, for any clone."""
    for build in summary.builds:
        if saved := _RESULTS.get(_key(build)):
            yield saved


def new_to_these_tools(summary: PreflightSummary) -> list[Build]:
    """The undecided builds, and those that have passed only with another compiler or environment."""
    settled = {check.inputs for check in (*summary.failed, *cached(summary))}
    if not has_cmake():
        return summary.undecided
    return [build for build in summary.builds if build in summary.undecided or build.inputs not in settled]


def _key(build: Build) -> object:
    return build.inputs, toolchain()


def run_builds(
    subject: Subject, summary: PreflightSummary, builds: Sequence[Build], *, asked: bool, afresh: bool = False
) -> Iterator[Check]:
    """Each result as soon as it is there. `asked` is as for `may_run`."""
    project = subject.project
    builder = Builder(project.config.preflight_timeout_minutes * 60, afresh)
    obstacle = None
    if not has_cmake():
        obstacle = _Skip(NO_CMAKE)
    elif not may_run(project.upstream, subject.new.onnx.commit, asked=asked):
        obstacle = _Skip(_NOT_ASKED, owner=None)
    for build in builds:
        try:
            check = obstacle.check_of(build) if obstacle else _Inquiry(subject, build, builder).check()
        except _Skip as skip:
            check, obstacle = skip.check_of(build), skip if skip.stops_all else None
        check = check.replacing(summary.result_of(build))
        if check.is_final:
            _RESULTS.put(_key(build), check)
        yield check
    if afresh and not obstacle:
        yield from _withdrawn(subject, summary, builder)


def _withdrawn(subject: Subject, summary: PreflightSummary, builder: Builder) -> Iterator[Check]:
    """Builds onnx alone for each bug that a patch now hides, and withdraws the bug if that build passes."""
    recipes = {build.name: build.recipe for build in summary.builds}
    for bug in summary.worked_around:
        what = f"onnx {subject.new.onnx.version}, without patches, as in {bug.name}"
        if bug.name in recipes and builder.build(subject.new.unpatched, recipes[bug.name], what).passed:
            yield bug.withdrawn()


class _Skip(Exception):
    def __init__(
        self, why: str, *, stops_all: bool = False, owner: Owner | None = Owner.INFRASTRUCTURE
    ) -> None:
        super().__init__(why)
        self.stops_all = stops_all
        self._owner = owner

    def check_of(self, build: Build) -> Check:
        return Check(
            name=build.name, status=Status.SKIPPED, owner=self._owner, message=str(self), inputs=build.inputs
        )


@dataclass(frozen=True)
class _Inquiry:
    subject: Subject
    build: Build
    builder: Builder

    def check(self) -> Check:
        new, old = self.subject.new, self.subject.old
        patched = self._patched()
        if patched.passed:
            message = f"onnx {new.onnx.version} builds and links with {patched.compiler}."
            return self._result(Status.PASSED, message)
        unpatched = self._built(new, with_patches=False)
        if unpatched.passed:
            return self._blame_the_patches(patched, "and does without them")
        before = self._built(old, with_patches=False)
        if before.passed:
            return self._blame_onnx(unpatched, patched)
        # The old onnx may have needed its patches to build at all.
        if not self._built(old, with_patches=True).passed:
            why = f"This machine cannot build the old onnx either, {old.onnx.version}: {_first(before)}"
            raise _Skip(why, stops_all=before.ending is Ending.NOT_CONFIGURED)
        if _causes(patched) & _causes(unpatched) - _causes(before):
            return self._blame_onnx(unpatched, patched)
        return self._blame_the_patches(patched, f"as {old.onnx.version} did with the base's")

    def _patched(self) -> Built:
        """A mistake in a patch can look like a missing tool. It is the patch's if the other builds pass."""
        new, old = self.subject.new, self.subject.old
        built = self._tried(new, with_patches=True)
        if (
            built.ending is Ending.LACKS_A_TOOL
            and not output.surely_lacks_a_tool(built.errors)
            and self._tried(new, with_patches=False).passed
            and self._tried(old, with_patches=True).passed
        ):
            return built
        return self._built(new, with_patches=True)

    def _tried(self, side: Side, *, with_patches: bool) -> Built:
        name = self.build.name
        source = side.by_series[self.subject.rules[name].patches] if with_patches else None
        source = source or side.unpatched
        what = f"onnx {side.onnx.version}, {'with' if source.changes else 'without'} patches, as in {name}"
        return self.builder.build(source, self.build.recipe, what)

    def _built(self, side: Side, *, with_patches: bool) -> Built:
        """Raises `_Skip` if the machine is in the way."""
        built = self._tried(side, with_patches=with_patches)
        if built.is_evidence:
            return built
        if built.ending is Ending.TIMED_OUT:
            limit = f"{self.builder.seconds / 60:g} minutes"
            raise _Skip(f"A build took over {limit}. Raise `preflight_timeout_minutes`.", stops_all=True)
        if built.ending is Ending.LACKS_A_TOOL:
            raise _Skip(f"The build lacks a tool. To get a toolchain: `{INSTALL}`. {_first(built)}")
        raise _Skip(f"The build failed for a reason in this machine: {_first(built)}")

    def _blame_the_patches(self, patched: Built, comparison: str) -> Check:
        onnx = f"onnx {self.subject.new.onnx.version}"
        message = (
            f"With the branch's patches {onnx} does not {_stage(patched)}, {comparison}: {_first(patched)}"
        )
        return self._result(Status.FAILED, message, owner=Owner.RUNTIME, details=patched.errors)

    def _blame_onnx(self, unpatched: Built, patched: Built) -> Check:
        new, old = self.subject.new, self.subject.old
        message = (
            f"onnx {new.onnx.version} itself does not {_stage(unpatched)} with {unpatched.compiler}, "
            f"and {old.onnx.version} does: {_first(unpatched)}"
        )
        if commit := brought_by(old.unpatched, new.unpatched, unpatched.errors):
            message += f". It probably came with `{commit.commit[:10]}`."
        if not _causes(patched) & _causes(unpatched):
            message += f" With the patches the error is another: {_first(patched)}"
        return self._result(
            Status.FAILED, message, owner=Owner.ONNX, details=unpatched.errors, brought_by=commit
        )

    def _result(self, status: Status, message: str, **more: object) -> Check:
        build, commit = self.build, self.subject.new.onnx.commit
        fields = {"name": build.name, "inputs": build.inputs, "onnx_commit": commit, **more}
        return Check.model_validate({"status": status, "message": message, **fields})


def _stage(built: Built) -> str:
    if built.ending is Ending.NOT_CONFIGURED:
        return "configure"
    if built.ending is Ending.LACKS_A_TOOL:
        return "build"
    return "link" if output.is_link_error(built.errors) else "compile"


def _first(built: Built) -> str:
    return built.errors[0] if built.errors else "it printed nothing"


def _causes(built: Built) -> set[str]:
    """Its errors without their line numbers, since a patch moves lines."""
    return {re.sub(r"[:(,]\d+", "", line) for line in built.errors}
