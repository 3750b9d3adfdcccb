"""Pipelines with a `command` behave like hosted ones."""

import json
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.integration.world import REF, STFT_LOG, lacking, row, states
from tests.support.processes import end_processes_in
from tests.support.repos import SUBMODULE, commit, git

FAILS_ONCE = f"""
import pathlib, sys
marker = pathlib.Path("../failed once")
if not marker.exists():
    marker.touch()
    sys.exit({STFT_LOG!r})
"""
HANGS = """
import os, pathlib, time
pathlib.Path("../pid.tmp").write_text(str(os.getpid()))
os.replace("../pid.tmp", "../pid")
deadline = time.monotonic() + 600
while not os.path.exists("../go") and time.monotonic() < deadline:
    time.sleep(0.02)
"""


@pytest.fixture
def local(world):
    def configure(**scripts):
        """Each value is a Python program, or one with more config keys."""
        text = ""
        for name, entry in scripts.items():
            program, keys = (entry, "") if isinstance(entry, str) else entry
            script = world.repo.parent / f"{name}.py"
            script.write_text(program, encoding="utf-8")
            command = json.dumps(f'"{sys.executable}" "{script}"')
            text += f'[[pipeline]]\nname = "{name}"\ncommand = {command}\n{keys}\n'
        world.configure(azure=False, github=False, tail=text)

    yield configure
    end_processes_in(world.repo.parent)


def hanging_process(world):
    pid = world.repo.parent / "pid"
    for _ in range(3000):
        if pid.exists():
            break
        time.sleep(0.02)
    return psutil.Process(int(pid.read_text(encoding="utf-8")))


def test_it_fails_is_reported_and_passes_on_requeue_with_no_account(world, local):
    local(unit=FAILS_ONCE, lint="pass", package=("pass", 'after = "UNIT"'))

    first = world.run(REF, expect=1)

    assert states(first) == {"unit": "failed", "lint": "passed", "package": "waiting"}
    assert "STFTFloat" in Path(row(first, "unit")["url"]).read_text(encoding="utf-8")
    assert "SignalOpsTest.STFTFloat" in Path(first.json["report"]).read_text(encoding="utf-8")
    assert world.run(REF, expect=1).json == first.json
    last = world.run("requeue", "--watch", expect=0)
    assert [it["attempts"] for it in last.json["pipelines"]] == [2, 1, 1]
    assert not world.pushed


def test_a_box_ticked_in_the_file_requeues(world, local):
    local(unit=FAILS_ONCE)
    report = Path(world.run(REF, expect=1).json["report"])
    lines = report.read_text(encoding="utf-8").splitlines(keepends=True)
    report.write_text(
        "".join(it.replace("[ ]", "[x]") if "requeue:" in it else it for it in lines), encoding="utf-8"
    )

    assert world.run(REF, expect=0).json["state"] == "green"


def test_a_run_outlives_the_command_and_is_not_started_twice(world, local):
    local(slow=HANGS)
    world.run(REF, "--no-wait", expect=0)
    hanging_process(world)

    assert states(world.run(REF, "--no-wait", expect=0)) == {"slow": "running"}
    (world.repo.parent / "go").touch()
    assert row(world.run("status", "--watch", expect=0), "slow")["attempts"] == 1


def test_cancel_stops_the_whole_process_tree(world, local):
    local(slow=HANGS)
    world.run(REF, "--no-wait", expect=0)
    process = hanging_process(world)

    world.run("cancel", expect=0)

    assert states(world.run("status", "--watch", expect=1)) == {"slow": "cancelled"}
    assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_a_run_whose_process_died_is_not_left_running(world, local):
    local(slow=HANGS)
    world.run(REF, "--no-wait", expect=0)
    process = hanging_process(world)
    next(parent for parent in process.parents() if "supervisor" in " ".join(parent.cmdline())).kill()

    assert row(world.run("status", "--watch", expect=1), "slow")["note"] == "its process is gone"


def test_a_pass_does_not_count_if_the_checkout_moved_under_it(world, local):
    local(slow=HANGS)
    world.run(REF, "--no-wait", expect=0)
    hanging_process(world)
    git(world.repo, "switch", "-q", "main")
    (world.repo.parent / "go").touch()

    assert states(world.run("status", "--watch", "--release", REF, expect=1)) == {"slow": "cancelled"}


def test_a_run_past_its_time_limit_fails(world, local):
    local(slow=(HANGS, "timeout_minutes = 0.005"))

    assert [group["category"] for group in world.run(REF, expect=1).json["groups"]] == ["timeout"]


def test_junit_files_of_this_run_are_read_and_stale_ones_are_not(world, local):
    suite = (
        '<testsuite><testcase name="{}"><failure message="Not equal to tolerance"/></testcase></testsuite>'
    )
    (world.repo / "old.xml").write_text(suite.format("test_abs_cpu"), encoding="utf-8")
    program = f"with open('new.xml', 'w') as file: file.write({suite.format('test_dft_cpu')!r})\nexit(1)"
    local(unit=(program, 'junit = "*.xml"'))

    assert [test for group in world.run(REF, expect=1).json["groups"] for test in group["tests"]] == [
        "test_dft"
    ]


def test_the_command_gets_the_commit_and_no_token(world, local):
    local(env="import json, os; print(json.dumps(dict(os.environ)))")
    world.run(REF, expect=0)
    new = commit(world.repo, {"kernel.cc": ""})

    log = Path(row(world.run("queue", "--watch", expect=0), "env")["url"])

    environment = json.loads(log.read_bytes())
    assert environment["INTEGRATE_COMMIT"] == new
    assert not {"GITHUB_TOKEN", "AZURE_DEVOPS_EXT_PAT"} & environment.keys()


def test_a_pass_does_not_count_if_a_file_was_edited_and_restored(world, local):
    program = (
        "import pathlib; f = pathlib.Path('.gitmodules'); b = f.read_bytes()\n"
        "f.write_bytes(b'x'); f.write_bytes(b)"
    )
    local(unit=program)

    unit = row(world.run(REF, expect=1), "unit")

    assert unit["state"] == "cancelled" and not lacking(unit["note"], "written", ".gitmodules", "`rewrites`")

    local(unit=(program, 'rewrites = ".git*"'))
    assert world.run("requeue", "--watch", expect=0).json["state"] == "green"


def test_it_waits_for_the_submodule_and_names_untracked_files(world, local):
    local(unit="pass")
    world.run("bump", REF, expect=0)
    git(world.repo, "clone", "-q", "--branch", "v1.11.0", str(world.onnx), SUBMODULE)
    (world.repo / "conftest.py").touch()

    refused = world.run("queue", "--watch", expect=1)
    assert f"the submodule {SUBMODULE} is at" in json.dumps(refused.json["groups"])

    git(world.repo / SUBMODULE, "switch", "-q", "--detach", "v1.12.0")
    assert row(world.run("requeue", "--watch", expect=0), "unit")["note"].endswith("files: conftest.py")


def test_a_changed_command_runs_again_once_and_so_does_its_consumer(world, local):
    local(build="pass", test=("pass", 'after = "build"'))
    world.run(REF, expect=0)
    text = world.config.read_text(encoding="utf-8")
    world.config.write_text(text.replace('build.py\\"', 'build.py\\" --all'), encoding="utf-8")

    assert states(world.run("status", expect=0)) == {"build": "waiting", "test": "waiting"}
    again = world.run("requeue", "build", "--watch", expect=0)

    assert [Path(it["url"]).parent.name for it in again.json["pipelines"]] == ["0003", "0004"]
    assert not lacking(row(again, "build")["note"], "not counting", "0001", "(command)")
    assert world.run(REF, expect=0).json["pipelines"] == again.json["pipelines"]


def test_exit_code_0_needs_fresh_junit_files_without_a_failure(world, local):
    def writes(name, inside):
        xml = f'<testsuite><testcase name="test_dft_cpu">{inside}</testcase></testsuite>'
        program = f"import pathlib; pathlib.Path('out/{name}/deep/r.xml').write_text({xml!r})"
        (world.repo / "out" / name / "deep").mkdir(parents=True)
        return program, f'junit = "out/{name}/**.xml"'

    (world.repo / "old.xml").write_text("<testsuite/>", encoding="utf-8")
    local(
        good=writes("good", "<system-out><![CDATA[<failure>]]></system-out>"),
        bad=writes("bad", '<failure message="Not equal to tolerance"/>'),
        broken=writes("broken", "<"),
        stale=("pass", 'junit = "old.xml"'),
        missing=("pass", 'junit = "none.xml"'),
    )

    outcome = world.run(REF, expect=1)

    assert states(outcome) == {"good": "passed"} | dict.fromkeys(
        ("bad", "broken", "stale", "missing"), "failed"
    )
    assert [it["tests"] for it in outcome.json["groups"] if "bad" in it["pipelines"]] == [["test_dft"]]
    assert not lacking(json.dumps(outcome.json["groups"]), "no JUnit file", "none.xml")


def test_damaged_records_of_a_run_are_no_bug(world, local):
    local(unit="pass")
    folder = Path(row(world.run(REF, expect=0), "unit")["url"]).parent

    (folder / "outcome.json").write_bytes(b"")
    assert row(world.run("status", expect=1), "unit")["note"] == "its outcome.json is damaged"
    (folder / "job.json").write_bytes(b'{"name')
    assert "job.json is damaged" in world.run("requeue", "--watch", expect=0).stderr


def test_a_failing_line_fails_a_command_of_several(world):
    tail = '[[pipeline]]\nname = "unit"\ncommand = """\necho building\nexit 1\n"""\n'
    world.configure(azure=False, github=False, tail=tail)

    assert states(world.run(REF, expect=1)) == {"unit": "failed"}


def test_no_secret_is_stored_printed_or_posted(world, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush-one\nhush-two")
    script = world.repo.parent / "upload.py"
    script.write_text(
        "import os, sys\n"
        "print('+ curl -u me:hush-three', 'DB_PASSWORD=hush-four', flush=True)\n"
        "key = os.environ['AWS_SECRET_ACCESS_KEY']\n"
        "sys.exit(f'error: {sys.argv[2]} of {len(sys.argv[2])} letters is refused, and so is {key}')\n",
        encoding="utf-8",
    )
    command = json.dumps(f'"{sys.executable}" "{script}" --password hush-five')
    world.configure(azure=False, tail=f'[[pipeline]]\nname = "upload"\ncommand = {command}\n')

    failed = world.start(expect=1)

    issue = world.github.issues[0].body
    stored = [path.read_bytes() for path in (world.repo / ".git/integrate").rglob("*") if path.is_file()]
    assert "of 9 letters" in issue
    assert "hush" not in f"{issue} {failed.stdout} {failed.stderr} {stored}"
    assert row(world.start(expect=1), "upload")["url"] == row(failed, "upload")["url"]
    text = world.config.read_text(encoding="utf-8")
    world.config.write_text(text.replace("hush-five", "hush-again"), encoding="utf-8")
    world.start(expect=1)
    assert "of 10 letters" in world.github.issues[0].body


@pytest.fixture
def trial(moving_onnx, local):
    git(moving_onnx, "switch", "-q", "--detach", REF)
    git(moving_onnx, "update-ref", "refs/pull/7/head", commit(moving_onnx, {"idea.py": ""}))
    local(unit="open('../ran', 'w').close()")
    return "pull/7"


def test_a_pull_requests_code_runs_only_after_a_yes_to_a_plan_that_says_so(world, trial):
    assert "Run code of a pull request" in world.run(trial, "--dry-run", expect=0).stderr
    assert "--yes" in world.run(trial, expect=2).stderr
    assert not (world.repo.parent / "ran").exists()

    assert states(world.run(trial, "--yes", expect=0)) == {"unit": "passed"}


@pytest.mark.parametrize(("ref", "seen"), [("pull/7", "MY_SDK"), (REF, "MY_FEED MY_SDK MY_SECRET")])
def test_a_command_gets_no_secret_when_it_builds_a_pull_request(world, trial, local, monkeypatch, ref, seen):
    for name, value in {"MY_SECRET": "a", "MY_FEED": "https://me:b@example.com", "MY_SDK": "c"}.items():
        monkeypatch.setenv(name, value)
    local(unit="import os; print(*sorted(n for n in os.environ if n[:3] == 'MY_' and os.getenv(n)))")

    log = Path(row(world.run(ref, "--yes", expect=0), "unit")["url"])

    assert log.read_text(encoding="utf-8").strip() == seen


def test_a_watch_does_not_run_a_pull_request_that_nobody_here_asked_for(world, trial, moving_onnx):
    world.run(trial, "--yes", expect=0)
    (world.repo.parent / "ran").unlink()
    git(moving_onnx, "update-ref", "refs/pull/7/head", commit(moving_onnx, {"idea.py": "changed"}))
    world.run("bump", trial, expect=0)

    assert "pull request or fork" in json.dumps(world.run("status", "--watch", expect=1).json["groups"])
    assert not (world.repo.parent / "ran").exists()
    assert states(world.run("requeue", "--watch", expect=0)) == {"unit": "passed"}
