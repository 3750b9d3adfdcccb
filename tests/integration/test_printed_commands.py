"""A command that the tool prints runs as printed, because each command knows the integration's options."""

import re
from pathlib import Path

import pytest

from tests.integration.world import BRANCH, REF
from tests.support.cli import integrate, words_of
from tests.support.repos import git

POLLS_TO_FINISH = 1
TODO = "Write the release notes"


@pytest.fixture
def options(world, tmp_path, monkeypatch):
    """None of them is the default, and the shell is in the checkout."""
    playbook = tmp_path / "own playbook.toml"
    playbook.write_text(f'extends = "onnxruntime"\n[bump.todo.notes]\ntitle = "{TODO}"\n', encoding="utf-8")
    world.configure("Linux")
    monkeypatch.chdir(world.repo)
    return ["--upstream", world.onnx, "--playbook", playbook, "--config", world.config]


def next_command(outcome):
    line = outcome.text.rpartition("Next: ")[2].splitlines()[0]
    return words_of(re.search(r"integrate [^`]+", line)[0])


def go_offline(monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.delenv("AZURE_DEVOPS_EXT_PAT")


def test_local_commands_need_no_option_and_no_service(world, options, monkeypatch):
    integrate(REF, "--yes", "--no-wait", *options, expect=0)
    go_offline(monkeypatch)
    requests = len(world.github.requests), len(world.azure.requests)

    assert TODO in [todo["title"] for todo in integrate("bump", REF, "--json", expect=0).json["todo"]]
    assert integrate("defer", "DFT", "--why", "Later", "--json", expect=0).json["commit"]
    for command in ("kernels", "generate", "ops", "check", "refresh"):
        assert str(world.onnx) in integrate(*command.split(), expect=0).stderr, command
    assert (len(world.github.requests), len(world.azure.requests)) == requests


def test_each_next_command_runs_as_printed_from_a_dry_run_to_green(world, options):
    bump = next_command(integrate("bump", REF, "--dry-run", *options, expect=0))
    whole_job = next_command(integrate(*bump, expect=0))
    assert whole_job == [REF]
    watch = next_command(integrate(*whole_job, "--yes", "--no-wait", expect=0))

    assert integrate(*watch, "--json", expect=0).json["state"] == "green"
    world.assert_one_of_everything(["Linux"])


def test_a_dry_run_prints_the_command_that_goes_ahead(world, options):
    integrate("bump", REF, *options, expect=0)
    why = 'No "kernel" yet; $HOME'

    go_ahead = next_command(integrate("defer", "DFT", "STFT", "--why", why, "--dry-run", expect=0))

    deferred = integrate(*go_ahead, "--json", expect=0).json["deferred"]
    assert [(op["name"], op["why"]) for op in deferred] == [("DFT", why), ("STFT", why)]


def test_a_flag_wins_and_only_bump_and_the_whole_job_replace_what_is_remembered(world, options):
    def titles(*flags):
        return [todo["title"] for todo in integrate("bump", REF, "--json", *flags, expect=0).json["todo"]]

    assert TODO in titles(*options)
    assert TODO not in titles("--playbook", "onnxruntime", "--dry-run")
    integrate("kernels", "--playbook", "onnxruntime", expect=0)
    assert TODO in titles()

    titles("--playbook", "onnxruntime")
    assert TODO not in titles()


def test_the_remembered_config_wins_over_the_checkouts_own(world, options):
    Path("pipelines.toml").write_text("", encoding="utf-8")
    integrate(REF, "--yes", "--no-wait", *options, expect=0)

    assert [row["name"] for row in integrate("status", "--json", expect=0).json["pipelines"]] == ["Linux"]


def test_a_project_that_only_its_playbook_knows_is_opened_with_it(world, options, tmp_path):
    git(world.repo, "mv", "cmake/external/onnx", "onnx")
    git(world.repo, "commit", "-qm", "Move onnx")
    git(world.repo, "push", "-q")
    playbook = tmp_path / "other.toml"
    playbook.write_text('submodule = "onnx"\n', encoding="utf-8")
    integrate("check", "--upstream", world.onnx, expect=2)

    integrate(REF, "--upstream", world.onnx, "--playbook", playbook, expect=0)

    integrate("check", expect=0)
    git(world.repo, "switch", "-q", "main")
    assert integrate("status", "--release", REF, "--json", expect=0).json["branch"] == BRANCH
    assert integrate("finish", "--json", expect=1).json["release"] == "1.12.0"


def test_another_release_starts_with_nothing_remembered(world, options):
    integrate("bump", REF, *options, expect=0)

    later = integrate("bump", "rel-1.14.0", "--upstream", world.onnx, "--dry-run", "--json", expect=0)
    assert TODO not in [todo["title"] for todo in later.json["todo"]]
    # `ops` may compare with any onnx, and so the command that it prints must name the options.
    integrate(*next_command(integrate("ops", "rel-1.14.0", expect=0)), "--dry-run", expect=0)


def test_a_commit_hash_finds_the_options_of_its_release(world, options):
    integrate("bump", REF, *options, expect=0)
    commit = git(world.onnx, "rev-parse", REF)
    git(world.repo, "switch", "-q", "main")

    again = integrate("bump", commit, "--upstream", world.onnx, "--dry-run", "--json", expect=0)
    assert TODO in [todo["title"] for todo in again.json["todo"]]


def test_a_ref_that_is_too_long_for_a_folder_is_only_unknown(world, options):
    assert "no branch" in integrate("ops", "x" * 300, *options, expect=2).stderr


def tick(text):
    assert f"- [ ] {TODO}" in text
    return text.replace(f"- [ ] {TODO}", f"- [x] {TODO}")


def test_a_box_that_a_poll_saw_ticked_in_the_issue_is_not_listed_offline(world, options, monkeypatch):
    integrate(REF, "--yes", "--no-wait", *options, expect=0)
    assert TODO in integrate("bump", REF, expect=0).stdout
    world.github.issues[0].body = tick(world.github.issues[0].body)
    integrate("status", expect=0)
    go_offline(monkeypatch)

    assert TODO not in integrate("bump", REF, expect=0).stdout


def test_a_box_that_is_ticked_in_the_file_is_not_listed(world, options):
    world.configure(azure=False, github=False)
    report = Path(integrate(REF, "--json", *options, expect=0).json["report"])
    report.write_text(tick(report.read_text(encoding="utf-8")), encoding="utf-8")

    assert TODO not in integrate("bump", REF, expect=0).stdout
