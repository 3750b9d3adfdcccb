"""What `integrate decide` has committed, and what is still open."""

from collections.abc import Iterator, Sequence

from orchestrator.blocks.model import GAP, Block, Bullets, Entry, Line, Paragraph, Section
from orchestrator.branch.records import subject_of
from orchestrator.cli.runner import Change, Result
from orchestrator.cli.session import Session
from orchestrator.decide.answers import Answer
from orchestrator.decide.desk import Desk
from orchestrator.decide.model import Choice, Decision, table_of
from orchestrator.words import counted, series, shortened

_BLOCKING_KINDS = ("patch", "failure")
_MOST_IDS = 6


def result(session: Session, desk: Desk, undone: Sequence[str], *, is_answer: bool) -> Result:
    """`is_answer` if ids were typed. Then the exit code only says whether that worked."""
    draft, decisions = desk.draft, desk.decisions()
    return Result(
        json=lambda: {
            "decisions": [decision.model_dump(mode="json") for decision in decisions],
            "to_test_again": [failure.model_dump(mode="json") for failure in desk.failures_left_out()],
            "applied": [{"id": answer.decision.id, "choice": answer.choice} for answer in desk.applied],
            "undone": undone,
            "commits": draft.commits,
            "warnings": desk.notes,
        },
        blocks=_blocks(session, desk, decisions, is_answer=is_answer),
        change=Change(draft.branch, draft.whole, draft.commits[-1] if draft.commits else None),
        would_commit_on=draft.branch if draft.changesets else None,
        next_step=_next_step(session, desk, decisions),
        needs_a_person=not is_answer and any(decision.kind in _BLOCKING_KINDS for decision in decisions),
    )


def _blocks(
    session: Session, desk: Desk, decisions: Sequence[Decision], *, is_answer: bool
) -> Iterator[Block]:
    draft = desk.draft
    if session.dry_run:
        yield Section("Would decide", [*map(_with_evidence, desk.applied)])
    else:
        yield Section("Decided", [*_by_choice(desk.applied)])
    subjects = [subject_of(changeset.message) for changeset in draft.changesets]
    if not session.dry_run:
        subjects = [f"{commit[:10]} {text}" for commit, text in zip(draft.commits, subjects, strict=True)]
    verb = "Would commit" if session.dry_run else "Committed"
    yield Section(f"{verb} on {draft.branch.name}", [Bullets(subjects)])
    if draft.changesets and not draft.whole.paths:
        yield from (GAP, _cost_of_no_change(desk))
    yield from (Paragraph(note, "caution") for note in dict.fromkeys(desk.notes))
    if decisions and is_answer:
        ids = series([decision.id for decision in decisions], _MOST_IDS)
        still_open = f"{counted(len(decisions), 'open decision')}: {ids}."
        yield from (GAP, Paragraph(f"{still_open} `integrate decide` has the evidence.", "strong"))
    elif decisions:
        yield Section(counted(len(decisions), "open decision"), [table_of(decisions)])
    else:
        yield from (GAP, Line("No decision is open.", "strong"))
    left_out = [f"{failure.id}: {failure.subject}" for failure in desk.failures_left_out()]
    yield Section("Failures that new commits will test again", [Bullets(shortened(left_out, _MOST_IDS))])


def _with_evidence(answer: Answer) -> Entry:
    return Entry(f"{answer.choice} {answer.decision.id}", answer.decision.description)


def _by_choice(answers: Sequence[Answer]) -> Iterator[Entry]:
    """The commits have the evidence. It is repeated only where a choice lets a failure through."""
    ids: dict[Choice, list[str]] = {}
    for answer in answers:
        if not answer.decision.hides_a_fault:
            ids.setdefault(answer.choice, []).append(answer.decision.id)
    yield from (Entry(f"{choice} {series(chosen)}") for choice, chosen in ids.items())
    yield from (_with_evidence(answer) for answer in answers if answer.decision.hides_a_fault)


def _cost_of_no_change(desk: Desk) -> str:
    kept = "No file changes, so the pipelines keep their results and are not queued again."
    if desk.context.project.config.github:
        return f"{kept} GitHub does start its workflows and checks again for every push."
    return kept


def _next_step(session: Session, desk: Desk, decisions: Sequence[Decision]) -> str:
    release = desk.context.branch.release
    whole_job = f"`{session.command(desk.context.new.ref)}`"
    if not decisions:
        return f"{whole_job} goes on from here."
    step = f"choose with `{session.command_on(release, 'decide', 'ID=CHOICE')}`"
    if suggested := {decision.suggested for decision in decisions if decision.suggested}:
        why = ("--why", "TEXT") if Choice.ACCEPT in suggested else ()
        take_all = session.command_on(release, "decide", "--suggested", *why)
        step = f"take the suggestions with `{take_all}`, or {step}"
    return f"{step}. Then run {whole_job}."
