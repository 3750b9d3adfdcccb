"""Keeps a generated Markdown table of a provider's ranges in step, as its generator would."""

import re
from collections.abc import Mapping
from dataclasses import replace

from orchestrator.cpp.source import Edit
from orchestrator.cpp.workspace import Files, Workspace
from orchestrator.kernels.provider import Done
from orchestrator.kernels.updates import OpUpdate


def with_new_ranges(
    workspace: Workspace, path: str | None, done: Mapping[OpUpdate, Done]
) -> tuple[Files, Mapping[OpUpdate, Done]]:
    """A row reads `| Abs | ai.onnx(6-12,13+) |`. An op whose row lacks its open range gets a note."""
    if not path or not (doc := workspace.read([path]).get(path)):
        return {}, done
    noted = {}
    for update, result in done.items():
        row = rf"^\| {re.escape(update.name)} \| (?:[^|\n]*; )?{re.escape(update.domain)}\((?:[\d,+-]*,)?"
        if found := re.search(rf"{row}({update.previous}\+)\)", doc.text, re.MULTILINE):
            closed = "-".join(map(str, sorted({update.previous, update.version - 1})))
            doc = doc.edited([Edit(*found.span(1), f"{closed},{update.version}+")])
            noted[update] = replace(result, paths=result.paths | {path})
        else:
            note = f"{path} does not list {update.name} as {update.previous}+. Run its generator."
            noted[update] = replace(result, notes=(*result.notes, note))
    return {path: doc}, noted
