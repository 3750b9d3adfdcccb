"""`integrate check`"""

from typing import Annotated

import typer

from orchestrator.cli import output
from orchestrator.cli.shared import Shared, add_command

NoHashes = Annotated[
    bool, typer.Option("--no-hashes", help="Do not verify archive hashes, so that no archive is downloaded.")
]


def register(app: typer.Typer) -> None:
    add_command(app, check)


def check(
    shared: Shared,
    no_hashes: NoHashes = False,
) -> None:
    """Check that every onnx pin agrees with the submodule, and that every patch applies."""
    from orchestrator.bump.check import check_checkout
    from orchestrator.cli.views import check as view

    result = check_checkout(shared.project(), hashes=not no_hashes)
    if shared.as_json:
        output.print_json(result.model_dump(mode="json"))
    view.show(result)
    output.finish(failed=bool(result.problems))
