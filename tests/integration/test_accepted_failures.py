"""A failure is accepted from the command to the follow-up issue."""

from tests.fakes.azure_outcomes import fails, keeps_running, partly_succeeds
from tests.integration.test_finish import merge
from tests.integration.world import COMPILE_LOG, REF, STFT_LOG, row, states
from tests.support.repos import commit


def failures(outcome):
    return [it for it in outcome.json["decisions"] if it["kind"] == "failure"]


def test_it_costs_no_round_holds_in_every_clone_and_outlives_the_merge(world):
    world.configure("npm", "Linux")
    world.azure.ran("npm", "main", "a" * 40, fails(STFT_LOG))
    world.azure.script("npm", fails(STFT_LOG))
    first = world.start(expect=1)
    [decision] = first.json["decide"]["decisions"]
    assert decision["suggested"] == "accept" and decision["id"] in world.github.issue.body
    world.github.edit_in_browser(
        world.github.issue, lambda text: text.replace("- [ ] Deploy", "- [x] Deploy")
    )
    builds, clone = len(world.azure.builds), world.fresh_clone()

    assert failures(world.run("decide", "--suggested", "--release", REF, repo=clone, expect=1)) == [decision]
    world.run(
        "decide", f"{decision['id']}=accept", "--why", "Old news", "--release", REF, repo=clone, expect=0
    )
    for repo in (clone, world.repo):
        after = world.start(repo=repo, expect=0)
        assert (after.json["state"], states(after)) == ("failed", {"npm": "failed", "Linux": "passed"})
        assert "pipeline" not in [item["kind"] for item in after.json["open"]]
    assert len(world.azure.builds) == builds and after.json["commit"] != first.json["commit"]
    assert "accepted" in next(line for line in world.github.issue.body.splitlines() if line.startswith("## "))

    merge(world, squash=False)
    done = world.run("finish", repo=world.fresh_clone(), expect=0).json

    _, follow_up = world.github.issues
    assert done["follow_up"].endswith(f"/{follow_up.number}") and "Old news" in follow_up.body
    assert "DFT-17" in follow_up.body and "Deploy" not in follow_up.body
    assert world.run("finish", expect=0).json["follow_up"] == done["follow_up"]
    assert [issue.state for issue in world.github.issues] == ["closed", "open"]


def test_an_accepted_producer_releases_its_consumer_and_a_new_failure_or_an_undo_opens_it(world):
    world.configure("npm", ("Test", "npm"), "Slow", github=False)
    world.azure.script("npm", partly_succeeds("it broke"), fails(COMPILE_LOG))
    world.azure.script("Slow", keeps_running())
    world.start("--no-wait")
    [decision] = failures(world.run("decide", expect=1))
    assert decision["suggested"] is None
    world.run("decide", f"{decision['id']}=accept", "--why", "It may fail", expect=0)

    accepted = world.start("--no-wait", expect=0)

    assert sorted(build.name for build in world.azure.builds) == ["Slow", "Test", "npm"]
    assert row(accepted, "npm")["is_accepted"] and states(accepted)["Slow"] in ("queued", "running")
    assert failures(world.run("decide", "--undo", decision["id"], "--dry-run", expect=0)) == [decision]

    commit(world.repo, {"kernel.cc": "broken"})
    world.start("--no-wait")
    assert not row(world.run("status", expect=1), "npm")["is_accepted"]

    [new] = failures(world.run("decide", expect=1))
    commit(world.repo, {"kernel.cc": "fixed"})
    waiting = world.run("decide", expect=0)
    assert not failures(waiting) and f"{new['id']}: npm" in waiting.stderr
    assert waiting.json["to_test_again"] == [new]
    assert not world.run("status", expect=1).json["ready"]
    assert world.run("decide", f"{new['id']}=accept", "--why", "Known", expect=0).json["applied"]


def test_offline_only_the_services_failures_are_left_out(world, monkeypatch):
    commit(world.repo, {"build.log": COMPILE_LOG})
    command = "git show HEAD:build.log && exit 1"
    world.configure("Linux", tail=f'[[pipeline]]\nname = "Lint"\ncommand = "{command}"\n')
    world.azure.script("Linux", fails(STFT_LOG))
    world.start(expect=1)
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.delenv("AZURE_DEVOPS_EXT_PAT")

    outcome = world.run("decide", expect=1)

    assert "left out" in outcome.stderr
    assert [it["subject"].partition(":")[0] for it in failures(outcome)] == ["Lint"]
