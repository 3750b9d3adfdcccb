"""The result of `integrate check`, one line each, in the form that editors and CI link from."""

from orchestrator.bump.check import CheckResult
from orchestrator.cli import output
from orchestrator.words import counted


def show(result: CheckResult) -> None:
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
