"""The message of a bump's commit."""

import re
from collections.abc import Sequence

from orchestrator.branch import trailers
from orchestrator.branch.commits import (
    BUMP,
    REF_TRAILER,
    RESOLVED_TRAILER,
    TAG_TRAILER,
    VERSION_TRAILER,
    WHEEL_TRAILER,
)
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.patches.model import settled_listing
from orchestrator.bump.pinned import HASHES_TRAILER
from orchestrator.bump.pins.model import Pin
from orchestrator.redaction import printable
from orchestrator.upstream.refs import Target
from orchestrator.words import shortened

_LISTED_COMMITS = 50
_SKIPS_CI = re.compile(r"\[((?:skip|no) \w+|\w+ skip)\]|\*{3}(NO_CI)\*{3}", re.IGNORECASE)


def commit_message(
    summary: BumpSummary,
    target: Target,
    moved: Sequence[Pin],
    hashes_source: str | None,
    *,
    moves_submodule: bool,
    is_newly_tagged: bool,
    wheel: str | None,
) -> str:
    old, new = summary.old, summary.new
    if old.commit != new.commit:
        subject = f"Update ONNX to {new.version if new.tag else new.label}"
        move = "Move the submodule" if moves_submodule else "Complete the submodule's move"
        opening = [f"{move} from {old.label} to {new.label}."]
    elif is_newly_tagged:
        subject = f"Pin ONNX {new.version} as a release"
        opening = [f"The submodule's commit now carries the tag {new.tag}."]
    else:
        subject = f"Bring the {'pins' if moved else 'patches'} in line with ONNX {new.version}"
        opening = []
    pins = dict.fromkeys(slot.source.path for pin in moved if not pin.is_cap for slot in pin.slots)
    conflicts = [patch.path for patch in summary.patches if patch.status == "conflict"]
    rebased = [patch.path for patch in summary.patches if patch.status == "rebased" and not patch.by_hand]
    resolved = [patch.path for patch in summary.patches if patch.by_hand]
    commits = [f"{picked.commit[:10]} {_quoted(picked.subject)}" for picked in summary.picked_up]
    own_trailers = f"{REF_TRAILER}: {target.ref}\n{VERSION_TRAILER}: {target.version}\n"
    if target.tag:
        own_trailers += f"{TAG_TRAILER}: {target.tag}\n"
    if wheel:
        own_trailers += f"{WHEEL_TRAILER}: {wheel}\n"
    if hashes_source:
        own_trailers += f"{HASHES_TRAILER}: {hashes_source}\n"
    own_trailers += "".join(f"{RESOLVED_TRAILER}: {path}\n" for path in resolved)
    paragraphs = [
        subject,
        *opening,
        _listing("Pins", [path for path in pins if path in summary.changed]),
        _listing("Opset caps", list(dict.fromkeys(pin.path for pin in moved if pin.is_cap))),
        _listing("Patches rebased", rebased),
        _listing("Patches whose conflicts a person resolved", resolved),
        settled_listing(patch for patch in summary.patches if patch.status == "rebased"),
        *summary.warnings,
        _listing("Patches in conflict, left as they were", conflicts),
        _listing("Picked up from onnx", shortened(commits, _LISTED_COMMITS)),
        trailers(BUMP, target.release, target.commit) + own_trailers,
    ]
    return "\n\n".join(filter(None, paragraphs))


def _quoted(subject: str) -> str:
    """In a commit of this project, `[skip ci]` would start no workflow, and `closes #12` close an issue."""
    text = _SKIPS_CI.sub(r"(\1\2)", printable(subject))
    return text.replace("#", "PR ").replace("https://github.com/", "")


def _listing(heading: str, items: Sequence[str]) -> str:
    return "\n".join([f"{heading}:", *(f"- {item}" for item in items)]) if items else ""
