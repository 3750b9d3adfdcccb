"""The build can download another onnx than the submodule names, and then has other ops."""

import re

from orchestrator.git import Snapshot
from orchestrator.playbook import Playbook
from orchestrator.playbook.ops import OpsRules
from orchestrator.upstream.source import Upstream

_ARCHIVE = re.compile(
    r"^[ \t]*onnx[ \t]*;[^;\n]*/archive/"
    r"(?:refs/(?:tags|heads)/)?(\w[\w./-]*?)\.(?:zip|tar\.gz)[ \t]*(?:;|\r?$)",
    re.MULTILINE,
)


def pin_disagreement(playbook: Playbook, snapshot: Snapshot, upstream: Upstream) -> str | None:
    """A clause that names both pins, if they differ."""
    path = playbook.table(OpsRules).deps_file
    text = snapshot.text(path) if path else None
    line = _ARCHIVE.search(text or "")
    pinned = snapshot.gitlink(playbook.submodule) if line else None
    if line is None or pinned is None or pinned.startswith(line[1]):
        return None
    ref = line[1]
    is_commit = re.fullmatch(r"[0-9a-f]{40}", ref)
    if not is_commit:
        candidates = (f"refs/{kind}/{ref}" for kind in ("tags", "heads", "remotes/origin"))
        commit = next(filter(None, map(upstream.repository.commit_of, candidates)), None)
        if commit == pinned:
            return None
        if commit is None:
            return f"{path} pins onnx {ref}, which the upstream lacks, so it may differ from the submodule"
    return f"the submodule pins onnx {pinned[:10]}, but {path} pins {ref[:10] if is_commit else ref}"
