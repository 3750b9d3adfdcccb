"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli import output

_REF_HELP = "An onnx branch (rel-1.22.0), tag, commit, version (1.22.0) or pull request (pull/3855)."

Ref = Annotated[str, typer.Argument(metavar="REF", help=_REF_HELP, show_default=False)]
OptionalRef = Annotated[
    str | None, typer.Argument(metavar="[REF]", help=f"{_REF_HELP} Default: the pinned commit.")
]
From = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="REF", help="Compare with this. Default: the onnx pinned before the integration."
    ),
]
Release = Annotated[
    str | None,
    typer.Option("--release", metavar="REF", help="The integration. Default: that of the current branch."),
]
Repo = Annotated[
    Path | None, typer.Option("--repo", metavar="DIR", help="The checkout. Default: the one that you are in.")
]
Upstream = Annotated[
    str | None,
    typer.Option(
        "--upstream", metavar="URL_OR_PATH", help="Where to read onnx. Default: the submodule's URL."
    ),
]
Playbook = Annotated[
    str | None,
    typer.Option("--playbook", metavar="NAME_OR_FILE", help="The project's playbook. Default: recognised."),
]
Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Default: pipelines.toml in the checkout's root."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object. Progress goes to standard error.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before the first remote write.")]
UnneededYes = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]
"""Scripts pass --yes to every command, also to those that never ask."""
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
AllowDowngrade = Annotated[
    bool, typer.Option("--allow-downgrade", help="Allow an onnx older than the pinned one.")
]
Verbose = Annotated[
    bool,
    typer.Option("--verbose", "-v", callback=output.set_verbose, help="Log every git command and request."),
]
Issue = Annotated[
    int | None,
    typer.Option(
        "--issue", metavar="N", min=1, help="Keep the report in one comment of this existing issue."
    ),
]
UnneededUpstream = Annotated[str | None, typer.Option("--upstream", hidden=True)]
UnneededConfig = Annotated[Path | None, typer.Option("--config", hidden=True)]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Queue what is due, report, and return.")]
UnneededNoWait = Annotated[bool, typer.Option("--no-wait", hidden=True)]
