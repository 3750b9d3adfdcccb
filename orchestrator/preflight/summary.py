"""Preflight in the plan and the report. git says what is to be built, and `knowing` adds the results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from pydantic import Field

from orchestrator.blocks.model import Block, Bullets, Excerpt, Section
from orchestrator.blocks.text import code, lines, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.failure_kinds import Owner
from orchestrator.preflight.recipe import Recipe
from orchestrator.preflight.results import Check, Status, merged
from orchestrator.steps.summary import Summary
from orchestrator.steps.work import Kind, OnnxBug, Task, Urgency, WorkItem
from orchestrator.values import Value
from orchestrator.words import series

STEP = "preflight"

_NOT_RUN = "`integrate REF` or `integrate preflight` builds it."
_LONGEST_MESSAGE = 700


class Build(Value):
    name: str
    recipe: Recipe
    inputs: str


class PreflightSummary(Summary):
    title = "Preflight"

    onnx_commit: str
    onnx_url: str
    builds: tuple[Build, ...] = ()
    from_git: tuple[Check, ...] = ()
    """The checks that git alone decides."""
    results: tuple[Check, ...] = Field(default=(), exclude=True)
    """The results of `builds`. Then ONNX's bugs found with earlier patches, or their withdrawals."""

    def knowing(self, results: Iterable[Check]) -> Self:
        known = {check.inputs: check for check in merged(self.results, results)}
        current = [known.pop(build.inputs) for build in self.builds if build.inputs in known]
        earlier = [
            check
            for _, check in sorted(known.items())
            if check.onnx_commit == self.onnx_commit and (check.is_onnx_bug or check.revision)
        ]
        return self.model_copy(update={"results": (*current, *earlier)})

    def result_of(self, build: Build) -> Check | None:
        return next((check for check in self.results if check.inputs == build.inputs), None)

    @property
    def unseen(self) -> list[Build]:
        """No machine is known to have tried them."""
        return [build for build in self.builds if self.result_of(build) is None]

    @property
    def undecided(self) -> list[Build]:
        """Unseen or skipped."""
        decided = {check.inputs for check in self.results if check.is_final}
        return [build for build in self.builds if build.inputs not in decided]

    @property
    def checks(self) -> list[Check]:
        built = (
            self.result_of(build) or Check(name=build.name, status=Status.SKIPPED, message=_NOT_RUN)
            for build in self.builds
        )
        return [*built, *self.from_git]

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.status is Status.FAILED]

    @property
    def worked_around(self) -> list[Check]:
        """ONNX's bugs in this commit that were found before the patches changed."""
        current = {build.inputs for build in self.builds}
        return [check for check in self.results if check.is_onnx_bug and check.inputs not in current]

    @property
    def onnx_bugs(self) -> list[Check]:
        """Each error once. A patch that works around one does not mend onnx."""
        bugs: dict[tuple[str, ...], Check] = {}
        for check in self.results:
            if check.is_onnx_bug:
                bugs.setdefault(check.details[:1], check)
        return list(bugs.values())

    def work(self) -> Iterator[WorkItem]:
        for owner in (Owner.ONNX, Owner.RUNTIME):
            if failed := [check for check in self.failed if check.owner is owner]:
                yield _task(failed, owner)
        for bug in self.onnx_bugs:
            title = f"It does not build as in the configuration `{bug.name}`"
            evidence = [Excerpt("\n".join(bug.details)), *self._reproduction(bug)]
            yield OnnxBug(title, "".join(bug.details[:1]), bug.brought_by, evidence)

    def _with_statuses(self) -> Iterator[tuple[Check, Status | None]]:
        """None is the status of a build that no machine has tried."""
        unseen = {build.name for build in self.unseen}
        for check in self.checks:
            yield check, None if check.name in unseen else check.status

    @property
    def tally(self) -> str:
        counts = Counter(status or "not run" for _, status in self._with_statuses())
        return ", ".join(f"{number} {status}" for status, number in counts.items()) if self.builds else ""

    def overview(self) -> Iterator[Block]:
        """A line for each result. Checks with the same one share it."""
        alike: dict[tuple[Status | None, str], list[str]] = {}
        for check, status in self._with_statuses():
            alike.setdefault((status, check.message), []).append(check.name)
        yield Bullets(
            [
                phrase(
                    f"{{}}: **{status or 'not run'}**. {{}}", series(names), prose(message, _LONGEST_MESSAGE)
                )
                for (status, message), names in alike.items()
            ]
        )
        if any(status is Status.SKIPPED for status, _ in alike):
            yield "A skipped check is no pass. It holds nothing up."

    def blocks(self, view: View) -> Iterator[Block]:
        yield from self.overview()
        bugs = self.onnx_bugs
        others = [check for check in self.checks if check.details and not check.is_onnx_bug]
        for check in view.take([*bugs, *others], Priority.CAUSES_IN_FULL, "preflight error"):
            whose = ", in onnx without the patches" if check.is_onnx_bug else ""
            if check in self.worked_around:
                whose += ", found before they or the options changed"
            yield phrase(f"The error of {{}}{whose}:", code(check.name))
            yield Excerpt("\n".join(check.details))
            yield Section("To reproduce it with onnx alone", self._reproduction(check), folded=True)

    def as_json(self) -> dict[str, Any]:
        return {"checks": [self._json_of(check) for check in self.checks], "warnings": list(self.warnings)}

    def _json_of(self, check: Check) -> dict[str, Any]:
        fields = check.model_dump(mode="json", exclude={"inputs", "revision", "serial", "onnx_commit"})
        fields["reproduce"] = None
        if recipe := self._recipe_of_bug(check):
            commands = recipe.commands(self.onnx_url, self.onnx_commit)
            fields["reproduce"] = {"cmake_lists": recipe.project, "commands": commands}
        return fields

    def _reproduction(self, check: Check) -> list[Block]:
        recipe = self._recipe_of_bug(check)
        if recipe is None:
            return []
        return [
            "Save this as `CMakeLists.txt` in an empty folder:",
            Excerpt(recipe.project.rstrip()),
            "Then run there:",
            Excerpt("\n".join(recipe.commands(self.onnx_url, self.onnx_commit))),
        ]

    def _recipe_of_bug(self, check: Check) -> Recipe | None:
        recipes = {build.name: build.recipe for build in self.builds}
        return recipes.get(check.name) if check.is_onnx_bug else None


def _task(failed: list[Check], owner: Owner) -> Task:
    names = series([check.name for check in failed])
    if owner is Owner.ONNX:
        step = "Send ONNX the answer below. To go on before their fix, mend it in the project's patches."
    else:
        step = "Commit a fix, check it with `integrate preflight`, then run `integrate REF`."
    return Task(
        Kind.PREFLIGHT,
        "a failed preflight",
        lines([phrase("**Preflight failed:** {}", names), prose(failed[0].message, 300)]),
        step,
        "ONNX" if owner is Owner.ONNX else None,
        [f"Preflight failed: {check.name}" for check in failed],
        Urgency.HOLDS_THE_QUEUE,
        f"Preflight failed: {names}.",
    )


def preflight_in(summaries: Mapping[str, Summary]) -> PreflightSummary | None:
    summary = summaries.get(STEP)
    return summary if isinstance(summary, PreflightSummary) else None
