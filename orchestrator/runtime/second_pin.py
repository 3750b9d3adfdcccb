"""The build can download another onnx than the submodule names, and then has other ops."""

import re

from orchestrator.files import Document
from orchestrator.git import Snapshot
from orchestrator.playbook import Playbook
from orchestrator.upstream.source import Upstream

_ARCHIVE = re.compile(
    r"^[ \t]*onnx[ \t]*;[^;\n]*/archive/"
    r"(?:refs/(?:tags|heads)/)?(\w[\w./-]*?)\.(?:zip|tar\.gz)[ \t]*(?:;|\r?$)",
    re.MULTILINE,
)


def downloaded_ref(playbook: Playbook, snapshot: Snapshot) -> str | None:
    """The commit, tag or branch of the onnx archive that the build downloads."""
    path = playbook.ops.deps_file
    content = snapshot.read(path) if path else None
    line = _ARCHIVE.search(Document.decode(content or b"").text)
    return line[1] if line else None


def pin_disagreement(playbook: Playbook, snapshot: Snapshot, upstream: Upstream) -> str | None:
    """A clause that names both pins, if they differ."""
    path, ref = playbook.ops.deps_file, downloaded_ref(playbook, snapshot)
    if ref is None:
        return None
    pinned = snapshot.gitlink(playbook.submodule)
    if pinned is None or pinned.startswith(ref):
        return None
    if re.fullmatch(r"[0-9a-f]{40}", ref):
        return f"the submodule pins onnx {pinned[:10]}, but {path} pins {ref[:10]}"
    for kind in ("tags", "heads", "remotes/origin"):
        commit = upstream.repository.commit_of(f"refs/{kind}/{ref}")
        if commit == pinned:
            return None
        if commit:
            return f"the submodule pins onnx {pinned[:10]}, but {path} pins {ref}"
    return f"{path} pins onnx {ref}, which the upstream lacks, so it may differ from the submodule"
