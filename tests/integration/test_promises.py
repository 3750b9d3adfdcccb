"""People and the tool take turns in a seeded order. After every turn: no false green, and no work lost."""

import random
from collections import Counter

import pytest

from tests.fakes.azure import fails, passes
from tests.integration.world import BRANCH, REF, STFT_LOG
from tests.support.repos import SUBMODULE, commit, git

COMMANDS = [
    (REF, "--yes"),
    (REF, "--yes"),
    ("queue", "--watch"),
    ("requeue", "--watch"),
    ("report",),
    ("status",),
]


class Team:
    """What people did, kept apart from anything that the tool stores."""

    def __init__(self, world, chance):
        self.world, self.chance = world, chance
        self.flavour = 0
        self.own_commits, self.removed, self.notes, self.by_hand = [], [], [], []
        world.azure.add("Linux")
        self.change_the_config()
        world.start(expect=0)
        self.colleague = world.fresh_clone()
        git(self.colleague, "switch", "-q", BRANCH)

    def catch_up(self):
        git(self.colleague, "fetch", "-q")
        git(self.colleague, "reset", "-q", "--hard", f"origin/{BRANCH}")

    def commit_here(self):
        if self.reachable(self.world.repo, "HEAD") & set(self.removed):
            git(self.world.repo, "fetch", "-q")
            git(self.world.repo, "reset", "-q", "--hard", f"origin/{BRANCH}")
            self.own_commits.clear()  # the person's own choice
        self.own_commits.append(commit(self.world.repo, {f"mine{self.chance.random()}": "work"}))

    def commit_as_colleague(self):
        self.catch_up()
        commit(self.colleague, {f"theirs{self.chance.random()}": "work"})
        git(self.colleague, "push", "-q")

    def revert_the_last_move_of_onnx(self):
        self.catch_up()
        git(
            self.colleague,
            "revert",
            "--no-edit",
            git(self.colleague, "log", "-1", "--format=%H", "--", SUBMODULE),
        )
        git(self.colleague, "push", "-q")

    def force_push(self):
        self.commit_as_colleague()
        self.tool((REF, "--yes"), self.world.repo)  # which takes that commit into the checkout
        self.catch_up()
        self.removed.append(git(self.colleague, "rev-parse", "HEAD"))
        git(self.colleague, "push", "-q", "--force", "origin", f"HEAD^:{BRANCH}")

    def queue_by_hand(self):
        self.by_hand.append(
            self.world.azure.ran("Linux", BRANCH, self.world.pushed, parameters={"flavour": "other"})
        )

    def change_the_config(self):
        self.flavour += 1
        self.world.configure("Linux", tail=f'parameters = {{ flavour = "{self.flavour}" }}\n')

    def tick_and_write(self):
        self.notes.append(f"Note {len(self.notes)} is mine.")
        github = self.world.github
        github.edit_in_browser(
            github.issue, lambda text: text.replace("- [ ] Deploy", "- [x] Deploy") + f"\n\n{self.notes[-1]}"
        )

    def close_or_reopen_the_pull_request(self):
        [pull] = self.world.github.pulls
        pull.state = "closed" if pull.state == "open" else "open"

    def reachable(self, repo, ref):
        return set(git(repo, "rev-list", ref).split())

    def tool(self, words, repo):
        world = self.world
        world.azure.script("Linux", self.chance.choice([passes(), passes(), fails(STFT_LOG)]))
        before, said = world.pushed, world.github.issue.body
        outcome = world.run(*words, *(() if words[0] == REF else ("--release", REF)), repo=repo)
        assert outcome.code in (0, 1, 2), outcome.stderr

        pushed = self.reachable(world.origin, BRANCH)
        assert before in pushed and not pushed & set(self.removed)
        assert set(self.own_commits) <= self.reachable(world.repo, BRANCH) | pushed | set(self.removed)
        assert all(note in world.github.issue.body for note in self.notes)
        ours = [build for build in world.azure.builds if build not in self.by_hand and build.branch == BRANCH]
        assert max(Counter((it.commit, it.parameters["flavour"]) for it in ours).values()) == 1

        is_ready = "✅ Ready to merge" in world.github.issue.body and world.github.issue.body != said
        if outcome.json.get("state") == "green" or is_ready:
            wanted = (world.pushed, {"flavour": str(self.flavour)}, "succeeded")
            assert wanted in [(it.commit, it.parameters, it.result) for it in world.azure.builds]
            assert git(world.onnx, "rev-parse", "v1.12.0") in git(world.origin, "ls-tree", BRANCH, SUBMODULE)
        if outcome.json.get("ready") or is_ready:
            assert world.github.pulls[0].state == "open" and "- [x] Deploy" in world.github.issue.body


@pytest.mark.parametrize("seed", range(3))
def test_both_promises_hold_whatever_people_do(world, seed):
    chance = random.Random(seed)
    team = Team(world, chance)
    turns = [
        team.commit_here, team.commit_as_colleague, team.force_push, team.queue_by_hand,
        team.change_the_config, team.tick_and_write, team.close_or_reopen_the_pull_request,
    ]  # fmt: skip
    chance.shuffle(turns)
    # Late, since nothing is green after it.
    turns.insert(chance.randint(5, 7), team.revert_the_last_move_of_onnx)
    for turn in turns:
        turn()
        words, is_fresh = chance.choice(COMMANDS), chance.random() < 0.3
        print(turn.__name__, words, "in a fresh clone" * is_fresh)  # the story, shown if it fails
        team.tool(words, world.fresh_clone() if is_fresh else world.repo)
