"""People, services and the tool take turns in a seeded order.

After every turn, green, ready and go agree with the oracle, nothing is queued twice, and no work is lost.
"""

import random
from collections import Counter

import pytest

from tests.fakes.azure import fails, keeps_running
from tests.integration.oracle import OF_THE_ROUND, reasons_not_ready
from tests.integration.world import BRANCH, REF, REQUIREMENTS, STFT_LOG
from tests.support.repos import SUBMODULE, commit, git

READING = [("status",), ("report",)]
QUEUEING = [(REF, "--yes", "--no-wait"), ("queue",)]
TROUBLES = {}


def trouble(reason):
    """Marks a turn that causes this reason for not ready, yields for the tool to look, and mends it."""

    def mark(function):
        TROUBLES[function] = reason
        return function

    return mark


class Team:
    """What people and services did, kept apart from anything that the tool stores."""

    def __init__(self, world, chance):
        self.world, self.github, self.azure, self.chance = world, world.github, world.azure, chance
        self.flavour = 0
        self.own_commits, self.removed, self.notes, self.by_hand, self.workflow_runs = [], [], [], [], []
        self.only_this_clone_knows = False
        self.looks = Counter()
        commit(world.repo, {".github/workflows/ci.yml": "on: [pull_request]\n"})
        git(world.repo, "push", "-q")
        self.azure.add("Linux", stages=("Build", "Test"))
        self.azure.polls_to_finish = 0
        self.github.protect("license/cla")
        self.configure()
        world.start("--no-wait")
        self.github.tick(self.github.issue, "Deploy")
        self.colleague = world.fresh_clone()
        git(self.colleague, "switch", "-q", BRANCH)
        self.services_report()

    # What happens when all goes well

    def configure(self):
        self.flavour += 1
        settings = f'node_tests = true\nparameters = {{ flavour = "{self.flavour}" }}\n'
        self.world.configure("Linux", actions=True, tail=settings)

    def run_workflow(self, name="CI", conclusion="success", **fields):
        fields.setdefault("jobs", {"lint": "success", "test": conclusion})
        run = self.github.add_workflow_run(
            name, self.world.pushed, BRANCH, conclusion, log=STFT_LOG, **fields
        )
        self.workflow_runs.append(run)
        return run

    def services_report(self, *, workflow=True):
        self.run_workflow("Labeler", event="pull_request_target", jobs={"label": "success"})
        if workflow:
            self.run_workflow()
        for name in ("license/cla", "Jenkins"):
            self.github.set_status(self.world.pushed, name, "success")

    def push_as_colleague(self, files=None):
        self.catch_up()
        commit(self.colleague, files or {f"theirs{self.chance.random()}": "work"})
        git(self.colleague, "push", "-q")

    def catch_up(self):
        git(self.colleague, "fetch", "-q")
        git(self.colleague, "reset", "-q", "--hard", f"origin/{BRANCH}")

    def new_round(self, *, workflow=True):
        self.tool(self.chance.choice(QUEUEING), self.world.repo)
        self.services_report(workflow=workflow)

    # Troubles of the round

    @trouble("no build")
    def a_colleague_commits(self):
        self.push_as_colleague()
        self.services_report()
        yield
        self.new_round()

    @trouble("no build")
    def the_config_changes_and_someone_queues_other_builds(self):
        self.configure()
        for details in (
            {"parameters": {"flavour": "other"}},
            {"parameters": self.parameters, "deselected": ("Test",)},
        ):
            self.by_hand.append(self.azure.ran("Linux", BRANCH, self.world.pushed, **details))
        yield
        self.new_round()

    @trouble("no build")
    def a_commit_is_force_pushed_away(self):
        self.push_as_colleague()
        self.push_as_colleague()
        self.new_round()  # which takes both commits into the checkout
        self.removed.append(self.world.pushed)
        git(self.colleague, "push", "-q", "--force", "origin", f"HEAD^:{BRANCH}")
        self.tool(self.chance.choice(QUEUEING), self.world.repo, may_refuse=True)
        self.azure.script("Linux", keeps_running())
        git(self.world.repo, "reset", "-q", "--hard", f"origin/{BRANCH}")
        self.own_commits.append(commit(self.world.repo, {f"mine{self.chance.random()}": "work"}))
        self.new_round()
        yield
        self.azure.finish("Linux")

    @trouble("build failed")
    def the_build_fails_and_is_deleted(self):
        self.azure.script("Linux", fails(STFT_LOG))
        self.own_commits.append(commit(self.world.repo, {f"mine{self.chance.random()}": "work"}))
        git(self.world.repo, "pull", "-q", "--no-rebase", "--no-edit", "origin", BRANCH)
        self.new_round()
        self.look(self.world.repo)
        self.azure.delete("Linux")
        yield
        self.push_as_colleague()
        self.new_round()

    @trouble("no workflow run")
    def the_workflow_starts_late(self):
        self.push_as_colleague()
        self.new_round(workflow=False)
        yield
        self.run_workflow()

    @trouble("workflow failed")
    def a_failed_workflow_run_vanishes(self):
        run = self.run_workflow(conclusion="failure")
        self.look(self.world.repo)
        self.github.delete_workflow_run(run)
        self.only_this_clone_knows = True
        yield
        self.run_workflow()
        self.only_this_clone_knows = False

    @trouble("job not run")
    def a_second_run_skips_the_job_that_failed(self):
        self.run_workflow(conclusion="failure")
        self.run_workflow(jobs={"lint": "success", "test": "skipped"})
        yield
        self.run_workflow()

    # Troubles of the pull request

    @trouble("red check")
    def jenkins_fails(self):
        self.github.set_status(self.world.pushed, "Jenkins", "failure")
        yield
        self.github.set_status(self.world.pushed, "Jenkins", "success")

    @trouble("pending check")
    def a_check_run_is_under_way(self):
        self.github.add_check_run(self.world.pushed, "Windows")
        yield
        self.github.add_check_run(self.world.pushed, "Windows", "success")

    @trouble("missing check")
    def a_ruleset_asks_for_one_more(self):
        self.github.require_in_ruleset("Jenkins", "Android")
        yield
        self.github.rulesets.clear()

    @trouble("unreadable")
    def the_token_loses_a_permission(self):
        routes = ["get_combined_status", "list_check_runs", "get_branch", "list_branch_rules"]
        self.github.accounts["maria"].denied = (self.chance.choice(routes),)
        yield
        self.github.accounts["maria"].denied = ()

    @trouble("closed")
    def the_pull_request_is_closed(self):
        self.github.pulls[0].state = "closed"
        yield
        self.github.pulls[0].state = "open"

    # Edits by hand

    @trouble("unticked")
    def someone_unticks_and_writes(self):
        self.notes.append(f"Note {len(self.notes)} is mine.")
        self.github.tick(self.github.issue, "Deploy", ticked=False)
        self.github.edit_in_browser(self.github.issue, lambda text: f"{text}\n\n{self.notes[-1]}")
        yield
        self.github.tick(self.github.issue, "Deploy")

    @trouble("other wheel")
    def someone_pins_the_old_wheel(self):
        self.push_as_colleague({REQUIREMENTS: "numpy\nonnx==1.11.0\n"})
        self.new_round()
        yield
        self.push_as_colleague({REQUIREMENTS: "numpy\nonnx==1.12.0\n"})
        self.new_round()

    @trouble("no bump")
    def the_bump_is_reverted(self):
        for is_first in (True, False):
            self.catch_up()
            last_move = git(self.colleague, "log", "-1", "--format=%H", "--", SUBMODULE)
            git(self.colleague, "revert", "--no-edit", last_move)
            git(self.colleague, "push", "-q")
            self.services_report()
            if is_first:
                yield
        self.new_round()

    # The tool's turn

    @property
    def parameters(self):
        return {"flavour": str(self.flavour)}

    def look(self, repo=None):
        is_fresh = repo is None and not self.only_this_clone_knows and self.chance.random() < 0.3
        for build in self.azure.builds:  # time passes
            if build.status != "completed" and build.outcome.result:
                self.azure.finish(build, build.outcome)
        outcome, reasons = self.tool(
            self.chance.choice(READING), self.world.fresh_clone() if is_fresh else self.world.repo
        )
        # What is true must be said too, or never saying yes would pass.
        assert outcome.json["ready"] is (not reasons), (reasons, outcome.json["open"])
        assert reasons or outcome.json["answer"]["verdict"] == "go", outcome.json["answer"]
        self.looks.update(reasons or ["ready"])
        return reasons

    def tool(self, words, repo, *, may_refuse=False):
        world, issue = self.world, self.github.issue
        before, said = world.pushed, issue.body
        print(words, "in", repo.name)  # the story, shown if it fails
        outcome = world.run(*words, *(() if words[0] == REF else ("--release", REF)), repo=repo)
        assert outcome.code in ((0, 1, 2) if may_refuse else (0, 1)), outcome.stderr
        self.assert_nothing_is_lost_or_queued_twice(before)

        reasons = reasons_not_ready(world, self.parameters, self.workflow_runs)
        written = issue.body if issue.body != said else ""
        if outcome.json.get("ready") or "✅ Ready to merge" in written:
            assert not reasons
        if outcome.json.get("state") == "green":
            assert not reasons & OF_THE_ROUND
        if outcome.json.get("answer", {}).get("verdict") == "go" or "**Go**" in written:
            assert not reasons & {*OF_THE_ROUND, "other wheel", "unticked", "red check"}
        return outcome, reasons

    def assert_nothing_is_lost_or_queued_twice(self, pushed_before):
        pushed = set(git(self.world.origin, "rev-list", BRANCH).split())
        local = set(git(self.world.repo, "rev-list", BRANCH).split())
        assert pushed_before in pushed and not pushed & set(self.removed)
        assert set(self.own_commits) <= local | pushed
        assert all(note in self.github.issue.body for note in self.notes)
        ours = [build for build in self.azure.builds if build not in self.by_hand and build.branch == BRANCH]
        assert max(Counter((build.commit, build.parameters["flavour"]) for build in ours).values()) == 1


STORIES = 3


@pytest.mark.parametrize("story", range(STORIES))
def test_both_promises_hold_whatever_people_and_services_do(world, story):
    troubles = [*TROUBLES]
    random.Random(story // STORIES).shuffle(troubles)  # every run of STORIES has each trouble once
    troubles = troubles[story % STORIES :: STORIES]
    team = Team(world, random.Random(story))
    assert not team.look()

    for make_trouble in troubles:
        print(make_trouble.__name__)
        for _ in make_trouble(team):
            assert TROUBLES[make_trouble] in team.look()
        assert not team.look()

    assert team.looks["ready"] > len(troubles)
