"""`integrate check`, which prints each result in the form that editors and CI link from."""

from typing import Annotated

import typer

from orchestrator.cli import output
from orchestrator.cli.shared import Shared, add_command
from orchestrator.words import counted

NoHashes = Annotated[
    bool, typer.Option("--no-hashes", help="Do not verify archive hashes, so that no archive is downloaded.")
]


def register(app: typer.Typer) -> None:
    add_command(app, check)


def check(shared: Shared, no_hashes: NoHashes = False) -> None:
    """Check that every onnx pin agrees with the submodule, and that every patch applies."""
    from orchestrator.bump.check import check_checkout

    result = check_checkout(shared.project(), hashes=not no_hashes)
    if shared.as_json:
        output.print_json(result.model_dump(mode="json"))
    for kind, style, findings in (("error", "red", result.problems), ("warning", "yellow", result.warnings)):
        for finding in findings:
            place = f"{finding.path}:{finding.line}" if finding.line else finding.path
            output.say(f"{place}: {kind}: {finding.message}", style)
    compared = f"{counted(result.pins, 'pin')} and {counted(result.patches, 'patch', 'patches')}"
    verdict = counted(len(result.problems), "problem") if result.problems else "no problems"
    output.say(f"Compared {compared} with onnx {result.onnx.label}: {verdict}.")
    bump = f"`integrate bump {result.onnx.tag or result.onnx.commit[:10]}`"
    if result.problems:
        output.say_next(f"correct them by hand. {bump} also moves pins and rebases patches.")
    elif result.warnings:
        output.say_next("nothing has to be done. Warnings do not fail the check.")
    else:
        output.say_next("nothing to do.")
    output.finish(failed=bool(result.problems))
