"""`integrate check`"""

from typing import Annotated

import typer

from orchestrator.cli import options, output

NoHashes = Annotated[
    bool, typer.Option("--no-hashes", help="Do not verify archive hashes, so that no archive is downloaded.")
]


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    no_hashes: NoHashes = False,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Check that every onnx pin agrees with the submodule, and that every patch applies."""
    from orchestrator.bump.check import check_checkout
    from orchestrator.cli.views import check as view
    from orchestrator.project import open_project

    result = check_checkout(open_project(repo, playbook, upstream, config), hashes=not no_hashes)
    if as_json:
        output.print_json(result.model_dump(mode="json"))
    view.show(result)
    output.finish(failed=bool(result.problems))
