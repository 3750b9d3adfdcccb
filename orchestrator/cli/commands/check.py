"""`integrate check`, which prints each result in the form that editors and CI link from."""

from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.blocks.model import Line, Tone
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session
from orchestrator.words import counted

if TYPE_CHECKING:
    from orchestrator.bump.check import Discrepancy

NoHashes = Annotated[
    bool, typer.Option("--no-hashes", help="Do not verify archive hashes, so that no archive is downloaded.")
]


def check(session: Session, no_hashes: NoHashes = False) -> Result:
    """Check that every onnx pin agrees with the submodule, that patches apply, and that kernel edits link."""
    from orchestrator.bump.check import check_checkout

    found = check_checkout(session.project(), hashes=not no_hashes)
    lines = [
        *(_line(problem, "error", "error") for problem in found.problems),
        *(_line(warning, "warning", "caution") for warning in found.warnings),
    ]
    compared = f"{counted(found.pins, 'pin')} and {counted(found.patches, 'patch', 'patches')}"
    verdict = counted(len(found.problems), "problem") if found.problems else "no problems"
    next_step = "nothing to do."
    if found.problems:
        bump = session.full_command("bump", found.onnx.tag or found.onnx.commit[:10])
        next_step = f"correct them by hand. `{bump}` also moves pins and rebases patches."
    elif found.warnings:
        next_step = "nothing has to be done. Warnings do not fail the check."
    return Result(
        json=lambda: found.model_dump(mode="json"),
        blocks=[*lines, Line(f"Compared {compared} with onnx {found.onnx.label}: {verdict}.")],
        next_step=next_step,
        needs_a_person=bool(found.problems),
    )


def _line(finding: "Discrepancy", kind: str, tone: Tone) -> Line:
    place = f"{finding.path}:{finding.line}" if finding.line else finding.path
    return Line(f"{place}: {kind}: {finding.message}", tone)
