"""The answer for ONNX, on a terminal."""

from orchestrator.blocks.view import Priority, View
from orchestrator.cli import output
from orchestrator.cli.views.text import paragraph, show
from orchestrator.tracing.answer import Answer

_SHOWN = 16


def show_answer(given: Answer, *, everything: bool, more: str) -> None:
    view = View({} if everything else {Priority.CAUSES: _SHOWN})
    output.say()
    paragraph(given.headline, style={"go": "bold green", "no-go": "bold red"}.get(given.verdict, "bold"))
    show(given.blocks(view))
    if view.left_out:
        paragraph(f"Not shown: {view.omissions}, which {more} lists.")
