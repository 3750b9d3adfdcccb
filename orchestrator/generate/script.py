"""A file that one of the project's own Python scripts prints, given the right onnx."""

from orchestrator.generate.history import History, Revision, first_difference
from orchestrator.generate.model import Draft
from orchestrator.generate.rules import FileRule
from orchestrator.generate.running import Script, draft_by_running


def draft(history: History, path: str, rule: FileRule) -> Draft:
    saved = history.tip.text(path)

    def printed(revision: Revision) -> str:
        sources = {file.path: file.text for file in revision.matching(rule.inputs)}
        description = f"the checkout's own code, {next(iter(sources))},"
        return Script(description, sources, rule.arguments, saved.partition("\n")[0]).output(revision)

    def make() -> Draft:
        wanted = printed(history.tip)
        if wanted == saved:
            return Draft(saved)
        history.require_reproduced(path, saved, printed, first_difference)
        return Draft(wanted, f"as {rule.inputs[0]} prints it with onnx {history.tip.onnx.version}")

    return draft_by_running(history, path, rule.inputs, make)
