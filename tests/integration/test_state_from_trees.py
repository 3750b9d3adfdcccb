"""The state of an integration follows from the trees, whoever made the commits, in whatever words."""

import re
from pathlib import Path

import pytest

from orchestrator.branch import IntegrationBranch
from orchestrator.errors import UsageError
from orchestrator.git import Repository
from orchestrator.git.changeset import Changeset
from tests.integration.world import BRANCH, CONFLICTING_PATCH, NEW_OPS, PATCH, REF, REQUIREMENTS
from tests.support.cli import words_of
from tests.support.repos import SUBMODULE, commit, git


def move_submodule(world, repo, files=None):
    return commit(repo, files or {}, "Step 1", {SUBMODULE: git(world.onnx, "rev-parse", REF)})


def work(outcome):
    """What is to be done, less the ids of commits."""
    found = outcome.json
    return (
        found["bump"]["from"],
        found["bump"]["to"],
        found["bump"]["changed"],
        [op["name"] for op in found["ops"]["ops"]],
        [todo["id"] for todo in found["checklist"]],
        [item["kind"] for item in found["open"]],
    )


def _work_in_another_clone(world):
    return work(world.run(REF, repo=world.fresh_clone(), expect=0))


@pytest.fixture
def tools_work(world):
    return world.reach(_work_in_another_clone)


@pytest.mark.parametrize("where", ["my-branch", BRANCH, "main", "main, pushed", "main, pushed with more"])
def test_a_submodule_that_was_moved_by_hand_first_gives_the_same_work(world, tools_work, where):
    git(world.repo, "switch", "-q", "-C", where.partition(",")[0])
    others = {"README.md": "Step 1", REQUIREMENTS: "scipy\nonnx==1.11.0\n"}  # the pin itself stays
    move_submodule(world, world.repo, others if "more" in where else None)
    if "pushed" in where:
        git(world.repo, "push", "-q", "origin", "main")

    bump = world.run("bump", REF, "--dry-run", expect=0).json
    assert bump["from"] == tools_work[0]
    assert not any("Out of step" in note for note in bump["notes"])
    assert work(world.run(REF, expect=0)) == tools_work


def test_a_move_on_the_base_is_an_integration_once_a_pin_has_followed_it(world):
    move_submodule(world, world.repo)
    commit(world.repo, {REQUIREMENTS: "numpy\nonnx==1.12.0\n"})
    git(world.repo, "push", "-q")

    outcome = world.run(REF, "--dry-run", expect=0)

    assert (outcome.json["bump"]["from"]["version"], outcome.json["ops"]["ops"]) == ("1.12.0", [])
    assert "assumes" not in outcome.stderr


def test_where_no_pin_can_tell_the_plan_names_its_assumption_and_the_override_works(world):
    commit(world.repo, {REQUIREMENTS: "numpy\n"})
    move = move_submodule(world, world.repo, {"README.md": "Step 1"})
    git(world.repo, "push", "-q")

    assumed = world.run(REF, "--dry-run", expect=0)
    assert assumed.json["bump"]["from"]["version"] == "1.12.0"
    assert "assumes" in assumed.stderr and move[:10] in assumed.stderr

    git(world.repo, *words_of(re.search("`(git switch.*?)`", " ".join(assumed.stderr.split()))[1]))
    overruled = world.run(REF, expect=0).json
    world.run("refresh", expect=0)
    for found in (overruled, world.run("status", expect=0).json):
        assert (found["bump"]["from"]["version"], found["merge"]["stage"]) == ("1.11.0", "open")
        assert {op["name"] for op in found["ops"]["ops"]} == set(NEW_OPS)


def test_a_move_that_is_older_than_the_branch_is_not_its_merge(world, monkeypatch):
    commit(world.repo, {REQUIREMENTS: "numpy\n"})
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        move_submodule(world, world.repo, {"kernel.cc": "theirs"})
    git(world.repo, "switch", "-q", "--detach", "HEAD~1")
    world.run("bump", REF, expect=0)
    commit(world.repo, {"kernel.cc": "mine"})

    world.run("finish", expect=1)


def test_a_shallow_clone_does_not_take_a_moved_submodule_for_the_old_onnx(world):
    def plan_in_a_shallow_clone(name, expect):
        git(world.repo.parent, "clone", "-q", "--depth=1", "--no-local", str(world.repo), name)
        return world.run(REF, "--dry-run", repo=world.repo.parent / name, expect=expect).json

    move_submodule(world, world.repo)
    assert "--unshallow" in plan_in_a_shallow_clone("moved", 2)["error"]["next_step"]

    commit(world.repo, {REQUIREMENTS: "numpy\nonnx==1.12.0\n"})
    assert plan_in_a_shallow_clone("integrated", 0)["bump"]["changed"] == []


@pytest.mark.parametrize("amendment", ["mode", "link", "submodule"])
def test_an_amendment_that_changes_no_line_is_a_persons_too(world, amendment):
    world.run("bump", REF, expect=0)
    blob = git(world.repo, "rev-parse", f"HEAD:{REQUIREMENTS}")
    change = {
        "mode": ("--cacheinfo", f"100755,{blob},{REQUIREMENTS}"),
        "link": ("--add", "--cacheinfo", f"120000,{blob},link"),
        "submodule": ("--force-remove", SUBMODULE),
    }
    git(world.repo, "update-index", *change[amendment])
    git(world.repo, "commit", "-q", "--amend", "--no-edit")

    branch = IntegrationBranch(Repository(world.repo), "1.12.0")
    assert branch.untouched_commits(branch.tip()) == []


def test_a_commit_of_the_tool_is_a_persons_once_its_changes_are_amended(world):
    def is_mechanical():
        return [own["is_mechanical"] for own in world.run("status", expect=0).json["commits"]]

    commit(world.repo, {REQUIREMENTS: "numpy\nscipy\nonnx==1.11.0\nsix\n"})
    world.run("bump", REF, expect=0)
    git(world.repo, "switch", "-q", "main")
    commit(world.repo, {REQUIREMENTS: "numpy>=2\nscipy\nonnx==1.11.0\nsix\n"})
    git(world.repo, "rebase", "-q", "main", BRANCH)
    assert is_mechanical() == [True]

    (world.repo / REQUIREMENTS).write_bytes(b"scipy\nnumpy>=2\nonnx==1.12.0\nsix\n")  # only the order
    git(world.repo, "commit", "-qa", "--amend", "--no-edit")
    assert is_mechanical() == [False]


@pytest.mark.parametrize("how", ["reworded", "squashed", "made on another branch"])
def test_a_bump_counts_however_it_was_committed(world, tools_work, how):
    world.run("bump", REF, expect=0)
    if how == "squashed":
        commit(world.repo, {"notes.txt": "mine"})
    git(world.repo, "reset", "-q", "--soft", "main")
    git(world.repo, "commit", "-qm", "Upgrade a dependency")
    if how == "made on another branch":
        git(world.repo, "branch", "-m", "mine")
    tip = git(world.repo, "rev-parse", "HEAD")

    outcome = world.run(REF, expect=0)

    assert work(outcome) == tools_work
    assert [(own["id"], own["is_mechanical"]) for own in outcome.json["commits"]] == [(tip, False)]


def test_an_edit_that_is_made_while_a_commit_is_planned_stops_it(world):
    branch = IntegrationBranch(Repository(world.repo), "1.12.0")
    planned = Changeset(branch.start(), "Add a file", {"new.txt": b""})
    (world.repo / REQUIREMENTS).write_bytes(b"mine\n")

    with pytest.raises(UsageError, match="modified"):
        branch.append(planned)
    assert branch.tip() is None


def _start_with_a_kernel(world):
    world.configure("Linux")
    world.run("bump", REF, expect=0)
    commit(world.repo, {"new_op.cc": "a kernel"})
    world.start(expect=0)


@pytest.fixture(params=["GitHub names the head", "only the trees tell"])
def merged_world(request, world, moving_onnx):
    """Merges the first pull request as it is told to, and returns the clone that did."""
    world.reach(_start_with_a_kernel)
    if "GitHub" in request.param:
        world.github.tip_of = lambda _: world.pushed

    def merge(how, *, deletes=False):
        clone = world.fresh_clone()
        git(clone, "merge", "-q", how, "--no-commit", f"origin/{BRANCH}")
        git(clone, "commit", "-qm", "Integrate ONNX")
        world.github.close(world.github.pulls[0].number, merged=True)
        git(clone, "push", "-q", "origin", "main", *([f":{BRANCH}"] if deletes else []))
        return clone

    return merge


def assert_second_pull_request_is_tested(world, outcome):
    assert [pull.state for pull in world.github.pulls] == ["closed", "open"]
    assert world.azure.builds[-1].commit == world.pushed == outcome.json["commit"]
    assert (outcome.json["state"], outcome.json["base"]["conflicts"]) == ("green", [])
    assert outcome.json["bump"]["to"]["commit"] == git(world.onnx, "rev-parse", REF)
    assert not outcome.json["bump"]["is_undone"]


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
def test_a_fix_after_the_merge_gets_a_pull_request_though_the_branch_is_still_there(world, merged_world, how):
    merged_world(how)
    world.run("finish", expect=0)
    git(world.onnx, "commit", "-q", "--allow-empty", "-m", "Fix a test")

    outcome = world.start(expect=0)

    assert_second_pull_request_is_tested(world, outcome)
    assert [issue.state for issue in world.github.issues] == ["closed", "open", "open"]
    assert outcome.json["ops"]["ops"] == []


@pytest.mark.parametrize(("how", "deletes"), [("--squash", True), ("--squash", False), ("--no-ff", False)])
def test_a_reverted_merge_is_not_merged_and_is_brought_in_again(world, merged_world, how, deletes):
    clone = merged_world(how, deletes=deletes)
    world.run("finish", expect=0)
    git(clone, "revert", "--no-edit", *(["-m1"] if how == "--no-ff" else []), "HEAD")
    git(clone, "push", "-q")
    assert not world.run("finish", "--release", REF, repo=world.fresh_clone(), expect=1).json["merged"]

    outcome = world.start(repo=world.fresh_clone(), expect=0)

    assert_second_pull_request_is_tested(world, outcome)
    assert not any("Merged:" in issue.body for issue in world.github.issues)
    assert "reverted" in world.github.issues[0].body
    assert world.github.issues[-1].state == "open"


def test_a_revert_stands_until_the_base_has_the_work_again(world, merged_world):
    clone = merged_world("--squash")
    world.run("finish", expect=0)
    git(clone, "revert", "--no-edit", "HEAD")
    revert = git(clone, "rev-parse", "HEAD")
    git(world.onnx, "switch", "-q", "--detach", "v1.11.0")
    patch_release = commit(world.onnx, {"VERSION_NUMBER": "1.11.1\n"})

    for pin in (patch_release, git(world.onnx, "rev-parse", REF)):
        commit(clone, {}, "Move the submodule", {SUBMODULE: pin})
        git(clone, "push", "-q")
        assert world.run("report").json["merge"]["reverted_by"] == revert
    assert "Merged:" not in world.github.issues[0].body

    git(clone, "revert", "--no-edit", revert)
    git(clone, "push", "-q")
    world.run("finish", expect=0)
    assert "Merged:" in world.github.issues[0].body


def test_a_fresh_clone_brings_a_reverted_merge_in_again_after_the_base_has_moved_on(world, merged_world):
    clone = merged_world("--squash", deletes=True)
    git(clone, "revert", "--no-edit", "HEAD")
    git(world.onnx, "switch", "-q", "--detach", "v1.11.0")
    patch_release = commit(world.onnx, {"VERSION_NUMBER": "1.11.1\n"})
    commit(clone, {}, "Take a patch release", {SUBMODULE: patch_release})
    git(clone, "push", "-q")

    world.run("finish", "--release", REF, repo=clone, expect=1)
    assert_second_pull_request_is_tested(world, world.start(repo=world.fresh_clone(), expect=0))


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
def test_a_commit_after_the_merge_is_named_and_opens_nothing(world, merged_world, how):
    merged_world(how)
    later = world.push_as_colleague({"kernel.cc": "late"})

    status = world.run("report", expect=0)

    assert status.json["merge"]["stage"] == "merged-with-later-commits"
    assert status.json["merge"]["later_commits"] == [later]
    assert later[:10] in status.stderr
    git(world.repo, "merge", "-q", "--ff-only", later)
    unpushed = commit(world.repo, {"kernel.cc": "later still"})
    assert unpushed[:10] in world.run("status", expect=0).stderr
    assert later[:10] in world.start(expect=0).stderr
    world.run("status", "--watch")
    assert len(world.github.pulls) == len(world.azure.builds) == 1


def test_a_base_that_moves_only_the_submodule_has_merged_nothing(world):
    world.first_run("Linux")
    clone = world.fresh_clone()
    move_submodule(world, clone)
    git(clone, "push", "-q")
    mine = commit(world.repo, {"kernel.cc": "mine"})

    outcome = world.start(expect=0)

    assert (world.pushed, outcome.json["merge"]["stage"]) == (mine, "open")
    world.run("refresh", expect=0)
    assert world.start(expect=0).json["ops"]["ops"] == outcome.json["ops"]["ops"] != []
    assert not world.run("finish", expect=1).json["merged"]


@pytest.mark.parametrize("branch_has", ["the bump", "only the move", "been deleted"])
def test_without_github_a_move_that_no_pin_has_followed_is_no_merge(world, branch_has):
    if branch_has == "only the move":
        git(world.repo, "switch", "-qc", BRANCH)
        move_submodule(world, world.repo)
    else:
        world.run(REF, expect=0)
    git(world.repo, "switch", "-q", "main")
    commit(world.repo, {"unrelated.txt": "x"})
    move_submodule(world, world.repo, {REQUIREMENTS: "scipy\nonnx==1.11.0\n"} if "bump" in branch_has else {})
    if branch_has == "been deleted":
        git(world.repo, "branch", "-D", BRANCH)

    assert not world.run("finish", "--release", REF, expect=1).json["merged"]


def test_a_revert_counts_though_it_leaves_a_submodule_that_was_moved_first(world):
    move_submodule(world, world.repo)
    git(world.repo, "push", "-q")
    world.run("bump", REF, expect=0)
    git(world.repo, "switch", "-q", "main")
    git(world.repo, "merge", "-q", "--no-ff", "--no-edit", BRANCH)
    git(world.repo, "revert", "--no-edit", "-m1", "HEAD")
    revert = git(world.repo, "rev-parse", "HEAD")
    commit(world.repo, {REQUIREMENTS: "scipy\nonnx==1.11.0\n"})
    git(world.repo, "push", "-q")

    assert world.run("status", "--release", REF).json["merge"]["reverted_by"] == revert
    for repo in (world.repo, world.fresh_clone()):
        again = world.run(REF, repo=repo, expect=0).json
        assert (again["bump"]["from"]["version"], again["bump"]["outdated_pins"]) == ("1.11.0", [])
        assert {op["name"] for op in again["ops"]["ops"]} == set(NEW_OPS)


def test_without_github_a_squash_is_told_from_a_moved_submodule(world):
    world.run(REF, expect=0)
    git(world.repo, "switch", "-q", "main")
    commit(world.repo, {"unrelated.txt": "x"}, "Step 1", {SUBMODULE: git(world.onnx, "rev-parse", REF)})
    world.run("finish", expect=1)

    commit(world.repo, {REQUIREMENTS: git(world.repo, "show", f"{BRANCH}:{REQUIREMENTS}") + "\n"})

    world.run("finish", expect=0)


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
@pytest.mark.parametrize("is_begun_on_the_base", [True, False])
def test_without_github_a_whole_merge_is_merged(world, how, is_begun_on_the_base):
    if is_begun_on_the_base:
        move_submodule(world, world.repo)
    world.run(REF, expect=0)
    world.run("finish", expect=1)
    git(world.repo, "switch", "-q", "main")
    git(world.repo, "merge", "-q", how, "--no-commit", BRANCH)
    git(world.repo, "commit", "-qm", "Integrate ONNX")

    assert world.run("status", "--release", REF).json["merge"]["stage"] == "merged"


def test_a_patch_that_a_person_resolved_is_not_credited_to_the_tool(world):
    commit(world.repo, {PATCH: CONFLICTING_PATCH})
    git(world.repo, "push", "-q")
    world.configure("Linux")
    tree = Path(world.run("bump", REF, expect=1).json["patches"][0]["work_tree"])
    (tree / "CMakeLists.txt").write_bytes(b"project(onnx)\nset(STANDARD 20)\nadd_library(onnx)\n")

    found = world.start(expect=0).json

    assert [(patch["status"], patch["by_hand"]) for patch in found["bump"]["patches"]] == [("rebased", True)]
    assert [own["is_mechanical"] for own in found["commits"]] == [True, False]
    assert "by a person" in world.github.pulls[0].body
    assert "was rebased" not in world.github.pulls[0].body
