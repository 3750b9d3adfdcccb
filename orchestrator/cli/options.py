"""The arguments and options that several commands take, beside the shared ones."""

from typing import Annotated

import typer

REF_HELP = "An onnx branch (rel-1.22.0), tag, commit, version (1.22.0) or pull request (pull/3855)."

Ref = Annotated[str, typer.Argument(metavar="REF", help=REF_HELP, show_default=False)]
OptionalRef = Annotated[
    str | None, typer.Argument(metavar="[REF]", help=f"{REF_HELP} Default: the pinned commit.")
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
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
AllowDowngrade = Annotated[
    bool, typer.Option("--allow-downgrade", help="Allow an onnx older than the pinned one.")
]
Issue = Annotated[
    int | None,
    typer.Option(
        "--issue", metavar="N", min=1, help="Keep the report in one comment of this existing issue."
    ),
]
OnnxPython = Annotated[
    list[str] | None,
    typer.Option(
        "--onnx-python",
        metavar="PATH",
        help="An interpreter whose onnx builds the tests that are not in git (1.23 and later). "
        "Default: that version, installed into a cache.",
    ),
]


def words_for(ref: str | None, from_ref: str | None = None) -> list[str]:
    """`OptionalRef` and `From` as they are typed, for a printed command."""
    words = [ref] if ref else []
    if from_ref:
        words += ["--from", from_ref]
    return words
