"""Lists the open decisions of a branch, and plans the commits for a person's answers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from orchestrator.branch import IntegrationBranch
from orchestrator.bump.patches.choices import open_conflicts, plan_choices
from orchestrator.bump.patches.model import Choice as Side
from orchestrator.decide import history
from orchestrator.decide.answers import Answer, suggestions
from orchestrator.decide.draft import Draft
from orchestrator.decide.history import Acceptance, Decided
from orchestrator.decide.listing import patch_decision
from orchestrator.decide.model import (
    Choice,
    Decision,
    FailureDecision,
    KernelDecision,
    PatchDecision,
)
from orchestrator.decide.sheet import failures_to_ask_about
from orchestrator.decide.skips import plan_skips, plan_unskips
from orchestrator.decide.step import DecideStep
from orchestrator.defer.plan import Planner
from orchestrator.defer.request import require_node_tests
from orchestrator.errors import UsageError
from orchestrator.generate.request import GenerateChange
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.kernels.plan import KernelsPlan
from orchestrator.kernels.request import KernelsRequest, plan_in
from orchestrator.predict.node_tests import NodeTests
from orchestrator.predict.step import predict
from orchestrator.project import Project
from orchestrator.steps.protocol import Context, all_steps
from orchestrator.steps.scope import Scope
from orchestrator.upstream.cases.interpreter import Interpreter


class Desk:
    """Nothing is changed until `draft.commit`, so a choice that cannot be carried out spoils no other."""

    def __init__(
        self,
        project: Project,
        branch: IntegrationBranch,
        failures: Sequence[FailureDecision] = (),
        python: str | None = None,
        *,
        may_run: bool,
    ) -> None:
        """`may_run` says whether the checkout's generators may be run."""
        self._may_run = may_run
        state = project.state_of(branch)
        if state.target.commit == state.old.commit:
            raise UsageError(f"{branch.name} has not moved onnx yet.", "Run `integrate bump REF` first.")
        Interpreter.named(python, "--python")  # a wrong one is refused even if no test needs it
        self.context = Context.at(project, state)
        self.draft = Draft(branch, state.tip)
        self.applied: list[Answer] = []
        self.notes: list[str] = []
        self._failures = failures
        pushed = branch.pushed_tip() if project.config.pushes else None
        self._tested = Snapshot(project.repository, pushed) if pushed else state.tip
        self._python = python
        self._listed: dict[str, Sequence[Decision]] = {}

    def decisions(self) -> list[Decision]:
        """Those that are open after all that is planned so far."""
        tip = self.draft.tip
        if tip.commit not in self._listed:
            self._listed[tip.commit] = self._list(tip)
        listed, failures = self._listed[tip.commit], self._open_failures
        have_files_changed = bool(failures) and self._tested.object_ids() != tip.object_ids()
        return [*listed, *failures_to_ask_about(failures, listed, have_files_changed=have_files_changed)]

    def failures_left_out(self) -> list[FailureDecision]:
        """The next round tests these again. A person can still accept one by its id."""
        asked = self.decisions()
        return [failure for failure in self._open_failures if failure not in asked]

    @property
    def _open_failures(self) -> list[FailureDecision]:
        answered = {answer.decision.id for answer in self.applied}
        return [failure for failure in self._failures if failure.id not in answered]

    def _list(self, tip: Snapshot) -> list[Decision]:
        """As the issue's sheet, without the slow parts of the bump's summary that no decision needs."""
        context, steps = self.context, all_steps()
        summaries = {name: steps[name].summarise(context, tip) for name in ("kernels", "ops", "defer")}
        if self._python:
            fork = context.project.state_of(context.branch, tip).fork
            summaries["predict"] = predict(self._node_tests, context.old, fork)
        else:
            summaries["predict"] = steps["predict"].summarise(context, tip)
        others = {name: summary for name, summary in summaries.items() if summary}
        sheet = DecideStep(self._python).summarise(context, tip).with_other_steps(others)
        conflicts = open_conflicts(context.project, context.branch, tip)
        return [*map(patch_decision, conflicts), *sheet.decisions]

    def take(self, answers: Sequence[Answer]) -> None:
        self._take(answers)
        self._generate()

    def take_suggestions(self, why: str) -> None:
        """One decision can open another, so it goes on until no suggestion is left."""
        self._register_what_is_due(())
        taken: list[Decision] = []  # a choice that left its decision just as it was is not made again
        while answers := [
            answer for answer in suggestions(self.decisions(), why) if answer.decision not in taken
        ]:
            taken += [answer.decision for answer in answers]
            self._take(answers)
        self._generate()

    def _take(self, answers: Sequence[Answer]) -> None:
        chosen: dict[Choice, list[Answer]] = defaultdict(list)
        for answer in answers:
            chosen[answer.choice].append(answer)
        release = self.context.branch.release
        self._resolve([answer for answer in answers if answer.decision.kind == "patch"])
        if on_kernels := [*chosen[Choice.REUSE], *chosen[Choice.DEFER]]:
            self._register_what_is_due(on_kernels)
        if reusing := chosen[Choice.REUSE]:
            self._reuse(reusing, chosen[Choice.DEFER])
        if deferring := chosen[Choice.DEFER]:
            self._defer(deferring)
        if skipping := chosen[Choice.SKIP]:
            self._record(plan_skips(self._node_tests, release, skipping), skipping)
        if unskipping := chosen[Choice.UNSKIP]:
            self._record(plan_unskips(self._node_tests, release, unskipping), unskipping)
        self._accept(chosen[Choice.ACCEPT])

    def _resolve(self, answers: Sequence[Answer]) -> None:
        """It plans on the branch itself, so it comes before any other change of files."""
        sides = {
            answer.decision.conflict: Side(answer.choice)
            for answer in answers
            if isinstance(answer.decision, PatchDecision)
        }
        if sides:
            plan = plan_choices(self.context.project, self.context.branch, sides, None)
            self.notes += plan.warnings
            self.draft.guards.append(plan.committing())
            self._record(plan.changeset, answers)

    def _register_what_is_due(self, answered: Sequence[Answer]) -> None:
        """Ops that need no decision get their own commit, so that reverting a choice keeps them."""
        if self.context.project.config.kernels:
            changeset = self._plan_kernels((), answered).changeset
            if changeset.paths:
                self.draft.add(changeset, generated=True)

    def _plan_kernels(self, labels: Sequence[str], held: Sequence[Answer]) -> KernelsPlan:
        request = KernelsRequest(
            ops=labels, python=self._python, held=[answer.decision.subject for answer in held]
        )
        return plan_in(self.context.project, self._scope, request).plan

    def _reuse(self, answers: Sequence[Answer], deferring: Sequence[Answer]) -> None:
        labels = [answer.decision.subject for answer in answers]
        plan = self._plan_kernels(labels, deferring)
        registered = {op.label for op in plan.summary.registered}
        for label in labels:
            if label not in registered:
                obstacles = [f"{op.location}: {op.reason}" for op in plan.summary.manual if op.label == label]
                raise UsageError(
                    " ".join([f"The kernel of {label} cannot be registered again.", *obstacles]),
                    "Nothing was changed. Make that edit by hand and commit it, or defer the op.",
                )
        self.notes += plan.summary.warnings
        self._record(plan.changeset, answers)

    def _defer(self, answers: Sequence[Answer]) -> None:
        answers = [
            replace(answer, why=answer.why or answer.decision.why_defer)
            for answer in answers
            if isinstance(answer.decision, KernelDecision)
        ]
        tests = self._node_tests
        require_node_tests(tests)
        plan = Planner(self.context, tests).defer({answer.decision.subject: answer.why for answer in answers})
        self.notes += plan.notes
        if plan.changeset.message:
            self._record(plan.changeset, answers)

    def _accept(self, answers: Sequence[Answer]) -> None:
        at = self.draft.start.commit[:10]
        acceptances = [
            Acceptance(**dict(answer.decision.group), by=self._person, why=answer.why, at=at)
            for answer in answers
            if isinstance(answer.decision, FailureDecision)
        ]
        if acceptances:
            message = history.accepting_message(
                acceptances, self.context.branch.release, self.context.new.commit
            )
            self.draft.add(Changeset(self.draft.tip, message))
            self.applied += answers

    def _generate(self) -> None:
        """Only after a change of files: a commit that changes none costs no round."""
        if not self.draft.whole.paths:
            return
        change = GenerateChange.of(self.context.project, self._scope)
        if change.plan.to_run and not self._may_run:
            self.notes += [f"Would run {generator}." for generator in change.plan.to_run]
        else:
            change = change.with_generators_run()
        if change.plan.changeset.paths:
            self.draft.add(change.plan.changeset, generated=True)

    def _record(self, changeset: Changeset, answers: Sequence[Answer]) -> None:
        records = [
            Decided(
                id=answer.decision.id,
                choice=answer.choice,
                by=self._person,
                why=answer.why or _grounds(answer.decision),
            )
            for answer in answers
        ]
        self.draft.add(replace(changeset, message=history.with_decisions(changeset.message, records)))
        self.applied += answers

    @property
    def _scope(self) -> Scope:
        context = self.context
        return Scope(context.branch, self.draft.tip, context.old, context.new, bump_pending=False)

    @property
    def _node_tests(self) -> NodeTests:
        project = self.context.project
        return NodeTests(project.playbook, self.draft.tip, project.upstream, self.context.new, self._python)

    @property
    def _person(self) -> str:
        """Empty if git does not know, and then it refuses to commit."""
        return self.context.project.repository.recall("var", "GIT_AUTHOR_IDENT").text.partition(" <")[0]


def _grounds(decision: Decision) -> str:
    return decision.evidence.partition("\n")[0]
