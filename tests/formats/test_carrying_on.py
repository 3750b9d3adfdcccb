"""An integration that the first release left with ticks, people's text and a patch conflict carries on."""

import re
import shutil
from pathlib import Path

from orchestrator.git import Repository
from tests.fakes.azure import fails, keeps_running
from tests.integration.conftest import shared_onnx, world
from tests.integration.world import CONFLICTING_PATCH, PATCH, REQUIREMENTS, STFT_LOG
from tests.support.repos import SUBMODULE, commit, git

__all__ = ["shared_onnx", "world"]

POLLS_TO_FINISH = 1
SAMPLE = Path(__file__).parent / "v1" / "conflict"
BRANCH = "integrate/onnx-1.14.0"
# That release's playbook, which has the kernel follow-up that is ticked in the issue.
CARRY_ON = ("rel-1.14.0", "--yes", "--no-wait", "--playbook", SAMPLE.parent / "onnxruntime.toml")
NEW_FILE = """\
diff --git a/extra.h b/extra.h
new file mode 100644
--- /dev/null
+++ b/extra.h
@@ -0,0 +1 @@
+ours
"""


def sample(name, replacements):
    """Commit ids and the fake's address differ in every test run."""
    text = (SAMPLE / name).read_text(encoding="utf-8")
    for pattern, new in replacements.items():
        text = re.sub(pattern, new, text)
    return text


def restore_branch(world, onnx):
    commit(world.repo, {PATCH: CONFLICTING_PATCH + NEW_FILE})
    git(world.repo, "switch", "-qc", BRANCH)
    ids = {"[0-9a-f]{40}": onnx}
    commit(
        world.repo,
        {REQUIREMENTS: "numpy\nonnx==1.14.0\n"},
        sample("bump-message.txt", ids),
        {SUBMODULE: onnx},
    )
    world.run("kernels", expect=0)
    git(world.repo, "commit", "-q", "--amend", "-m", sample("kernels-message.txt", ids))
    git(world.repo, "push", "-q", "origin", "main", BRANCH)
    return git(world.repo, "rev-parse", "HEAD")


def restore_work_tree(world, onnx):
    tree = world.repo / ".git/integrate/conflicts/1.14.0/onnx-002c8a02"
    git(world.repo, "clone", "-q", "--shared", "--no-checkout", str(world.onnx), str(tree))
    git(tree, "remote", "remove", "origin")
    shutil.copytree(SAMPLE / "git", tree / ".git", dirs_exist_ok=True)
    record = sample("git/integrate.json", {r"\b[0-9a-f]{40}\b": onnx})
    (tree / ".git/integrate.json").write_text(record, encoding="utf-8")
    git(tree, "checkout", "-q", "--detach", onnx)
    shutil.copytree(SAMPLE / "files", tree, dirs_exist_ok=True)
    git(tree, "add", "extra.h")
    entries = f"0 {'0' * 40}\tCMakeLists.txt\n".encode() + (SAMPLE / "unmerged.txt").read_bytes()
    Repository(tree).run("update-index", "--index-info", stdin=entries)
    return tree


def restore_services_and_state(world, tip):
    world.configure("Linux", "Windows")
    world.azure.script("Linux", keeps_running())
    world.azure.script("Windows", keeps_running())
    for name in ("Linux", "Windows"):
        world.azure.queue(name, BRANCH, tip)
    world.azure.finish("Windows", fails(STFT_LOG))
    world.github.add_issue(head=f"microsoft:{BRANCH}", base="main", author="maria")
    folder = world.repo / ".git/integrate/releases/1.14.0"
    (folder / "failures").mkdir(parents=True)
    shutil.copy(SAMPLE / "failures.json", folder / "failures" / "f79e8787d015a775.json")
    state = sample("state.json", {"[0-9a-f]{40}": tip, r"http://[\d.:]+/contoso": world.azure.organization})
    (folder / "state.json").write_text(state, encoding="utf-8")
    return world.github.add_issue("Integrate ONNX 1.14.0", sample("issue.txt", {}), author="maria")


def assert_peoples_part_is_as_they_left_it(issue):
    above, report, below = re.split(r"<!-- onnx-integrate v1 (?:report|end) .*-->", issue.body)
    assert (above.strip(), below.strip()) == ("Our notes.", "Ask Ada about DFT.")
    assert "- [x] Deploy" in report and "- [x] Regenerate docs/OperatorKernels.md" in report
    assert "77f56de1ba" not in report and not issue.comments


def test_an_integration_with_an_open_conflict_carries_on(world):
    onnx = git(world.onnx, "rev-parse", "v1.14.0")
    tip = restore_branch(world, onnx)
    tree = restore_work_tree(world, onnx)
    issue = restore_services_and_state(world, tip)
    file = tree / "CMakeLists.txt"
    half_done = file.read_bytes().replace(b"(onnx)\n<", b"(onnx CXX)\n<")
    file.write_bytes(half_done)

    blocked = world.run(*CARRY_ON, expect=1)

    assert str(tree) in blocked.stderr and file.read_bytes() == half_done
    assert (blocked.json["commit"], [build.attempts for build in world.azure.builds]) == (tip, [1, 1])
    assert_peoples_part_is_as_they_left_it(issue)

    file.write_bytes(b"project(onnx CXX)\nset(STANDARD 20)\nadd_library(onnx)\n")
    resolved = world.run(*CARRY_ON, expect=0).json["commit"]

    patch = git(world.origin, "show", f"{resolved}:{PATCH}")
    assert "+project(onnx CXX)" in patch and patch.endswith(NEW_FILE.strip())
    assert git(world.origin, "rev-parse", f"{BRANCH}^") == tip and not tree.exists()
    assert sorted(build.commit for build in world.azure.builds) == sorted([tip, resolved] * 2)
    assert (world.github.issues, len(world.github.pulls)) == ([issue], 1)
    assert_peoples_part_is_as_they_left_it(issue)
