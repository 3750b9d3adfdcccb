"""The base branch moves while the integration runs."""

from tests.integration.world import BRANCH, REF, REQUIREMENTS
from tests.support.repos import commit, git

CONFLICTING = {REQUIREMENTS: "numpy>=2\nonnx==1.11.0\n"}


def push_to_main(world, files):
    clone = world.fresh_clone()
    moved = commit(clone, files)
    git(clone, "push", "-q")
    return moved


def kinds(outcome):
    return {item["kind"] for item in outcome.json["open"]}


def test_a_moving_base_leaves_the_issue_alone_until_it_conflicts(world):
    world.configure("Linux")
    assert world.start(expect=0).json["base"]["behind"] == 0
    push_to_main(world, {"one.txt": "1"})
    world.run("report", expect=0)
    [issue] = world.github.issues
    body, comments = issue.body, len(issue.comments)
    assert "commits behind" not in body

    push_to_main(world, {"two.txt": "2"})
    assert world.run("report", expect=0).json["base"]["behind"] == 2
    assert (issue.body, len(issue.comments)) == (body, comments)

    push_to_main(world, {**CONFLICTING, REQUIREMENTS.replace("linux", "mac"): "onnx==1.11.0\n"})
    outcome = world.run("report", expect=0)
    assert (outcome.json["base"]["conflicts"], outcome.json["ready"]) == ([REQUIREMENTS], False)
    assert {"base-conflict", "base-pin"} <= kinds(outcome)
    assert "**Conflict** with `main`" in issue.body
    assert "3 commits behind main" in outcome.stderr
    tested = world.pushed
    world.start(expect=0)
    assert world.pushed == tested

    merge = world.run("refresh", expect=0).json["commit"]
    assert world.pushed == tested
    assert not any(kind.startswith("base") for kind in kinds(world.start(expect=0)))
    assert world.pushed == merge


def test_a_conflict_explains_why_no_workflow_starts(world):
    world.configure(azure=False, actions=True)
    push_to_main(world, CONFLICTING)

    assert "starts no pull_request workflow" in world.start(expect=1).json["reason"]


def test_an_unattended_run_refreshes_for_a_conflict_and_only_then(world):
    world.configure("Linux", top="refresh_on_conflict = true")
    tested = world.start(expect=0).json["commit"]
    push_to_main(world, {"one.txt": "1"})
    assert world.start(expect=0).json["commit"] == tested

    main = push_to_main(world, CONFLICTING)
    clone = world.repo.parent / "runner"
    git(world.origin, "clone", "-q", "--depth=1", f"--branch={BRANCH}", world.origin.as_uri(), str(clone))
    assert "Merge 2 commits of main" in world.run(REF, "--dry-run", repo=clone, expect=0).stderr
    assert world.start(repo=clone, expect=0).json["base"]["behind"] == 0
    assert git(world.origin, "log", "-1", "--format=%P", BRANCH).split() == [tested, main]
    assert [build.commit for build in world.azure.builds] == [tested, world.pushed]

    mine = world.push_as_colleague({"one.txt": "mine"})
    push_to_main(world, {"one.txt": "theirs"})
    outcome = world.start(expect=0)
    assert "Leave main unmerged" in outcome.stderr
    assert (world.pushed, outcome.json["base"]["conflicts"]) == (mine, ["one.txt"])


def test_an_unpushed_refresh_gives_way_to_a_colleague_and_a_removed_one_stays_removed(running):
    push_to_main(running, CONFLICTING)
    running.run("refresh", expect=0)
    theirs = running.push_as_colleague({"kernel.cc": "1"})
    running.run("refresh", expect=0)
    assert git(running.repo, "rev-parse", "HEAD^") == theirs

    running.run("queue", expect=0)
    git(running.origin, "update-ref", f"refs/heads/{BRANCH}", theirs)
    assert "(Merge main into" in running.run("queue", expect=2).json["error"]["cause"]
