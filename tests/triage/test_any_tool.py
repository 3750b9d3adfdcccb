"""Steps whose tools have no reader: what is shown, what is re-queued, and what is no failure at all."""

import pytest

from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.playbook import load_playbook
from orchestrator.triage.reading import is_transient, read_evidence
from orchestrator.triage.symptoms import DOWNLOAD, first_match
from tests.triage.samples import JOB_END, NO_KERNEL, azure_step, found, github_step, gtest, read
from tests.triage.test_groups import failed, only_group, pipeline

CHATTER = "".join(f"Wrote part {number} of the report\n" for number in range(40))
PROGRESS = "".join(f"[{number}/900] Building CXX object part{number}.o\n" for number in range(300))
CURL = "curl: (6) Could not resolve host: files.example\n"
TIDY = "+ leave\n+ echo 'Bye'\nBye\n+ ./upload-stats.sh\nerror: no stats to upload\n"
TRAP = "+ trap leave EXIT\n"

# The output, with `@` before the line that says why.
REASONS = {
    "before chatter": "@error: the manifest names no licence\n" + CHATTER,
    "before progress": "FAILED: gen/ops.inc\npython gen.py\n@gen.py wants Python 3.12\n"
    + PROGRESS
    + "ninja: build stopped: subcommand failed.",
    "before a trap": f"{TRAP}@The archive has two roots\n{TIDY}",
    "before an exit": "@Three files lack a header\n+ exit 3\n+ rm -rf tmp",
    "after a tolerated error": "error: cache not found\n" + CHATTER + "@fatal: bad revision 'v9'",
    "after a very long line": "lint " + "src/file.c " * 3000 + "\n@sh: 2: clang-format: not found",
    "under make": "@exports.txt lacks two names\nmake: *** [Makefile:9: exports] Error 1",
    "under npm": "@Bundle grew by 40 kB\nnpm error Lifecycle script `size` failed with error:\n"
    "npm error code 1",
    "in a linter's list": "src/a.py\n@  3:1  error  'os' is never used  no-unused\n\n"
    "\u2716 1 problem (1 error)",
    "of go vet": "# example/pkg\n@pkg/a.go:7:2: undefined: limit\nFAIL\texample/pkg [build failed]\nFAIL",
    "of ruff": "@F401 `os` is never used\n --> a.py:1:8\n1 | import os\nhelp: Remove it\n1 can be fixed.",
    "of mypy": "@a.py:3: error: Missing return statement  [return]\nFound 1 error in 1 file",
    "of Node": "@TypeError: shape is not iterable\n    at run (a.js:1:2)\n    at main (a.js:9:1)\n\n"
    "Node.js v22.1.0",
    "of Bazel": "@ERROR: /src/BUILD:3:1: no such target '//:ops'\nINFO: Elapsed time: 2s\n"
    "ERROR: Build did NOT complete successfully",
    "of Bazel's analysis": "@ERROR: /src/BUILD:3:1: no such package 'ops'\n"
    "ERROR: Analysis of target '//:all' failed; build aborted",
    "of a Go panic": "@panic: no shape\n\n"
    + "goroutine 7 [running]:\nops.(*Node).Run(0xc000)\n\t/src/node.go:12 +0x3a\n" * 40
    + "FAIL\texample/ops\t0.2s\nFAIL",
    "under tox": "@a.py:3:1: F401 'os' is unused\nlint: exit 1 (0.3 seconds) /src> flake8 pid=2\n"
    "lint: FAIL \u2716 in 3 seconds\n  lint: FAIL code 1 (3.0 seconds)\n  evaluation failed :( (7 seconds)",
    "of a formatter": "@Diff in src/main.rs:3\n-let x=1;\n+let x = 1;\n     run();\n     stop();",
    "of a stale file": "@diff --git a/api.txt b/api.txt\n--- a/api.txt\n+++ b/api.txt\n-old\n+new",
    "first of a linter's list": "@a.py:3: error: Missing return statement\n"
    + "b.py:9: error: Name 'x' is not defined\n" * 20,
    "first of a marked list": "##[error]@a.go:3:1: the result is unused\n##[error]b.go:1:1: too complex\n"
    "##[error]issues found",
    "first of those that point to the source": "@error: the cast is needless\n --> a.rs:1:2\n"
    "error: the loop never ends\n --> b.rs:3:4\nerror: could not compile `a`",
    "first of a row": "@[error] the module has two owners\n[error] Total time: 1 s, ended Monday noon",
    "before a count": "@SyntaxError: bad literal\n" + CHATTER + "RuntimeError: shard 3 failed!",
    "before a marked verdict": "@The upload failed with status 403\n##[error]Too many retries.",
    "before a file's name": "@Error: the page was closed\nError Context: results/a/context.md",
    "under a marked heading": "##[error]1) the cart opens\n@  Error: the page was closed\n  Call log",
    "under pytest's frames": "conftest.py:6: in <module>\n    load()\n@E   KeyError: 'opset'",
    "before advice": "@failed to log in: bad password\nTry rerunning it to see the error.",
    "of a test that only lists": "t/test_a.py::test_one\nt/test_a.py::test_two\n@The list has no owner",
}


@pytest.mark.parametrize(
    "step", [azure_step, lambda log: github_step(log) + JOB_END], ids=["Azure", "GitHub"]
)
@pytest.mark.parametrize("name", REASONS)
def test_the_message_is_the_line_that_says_why(name, step):
    reason = REASONS[name].partition("@")[2].partition("\n")[0]
    (failure,) = read(step(REASONS[name].replace("@", "", 1)))
    assert (failure.test, failure.transient, failure.message) == (None, False, " ".join(reason.split()))
    assert reason in failure.excerpt


def test_an_indented_error_is_shown_with_its_heading():
    (failure,) = read(
        azure_step("src/session.ts\n" + "  1:1  warning  prefer const\n" * 30 + "  9:1  error  no any")
    )
    assert "src/session.ts" in failure.excerpt


def test_a_warning_is_shown_where_there_is_no_error():
    (failure,) = read(azure_step("a.rst:3: WARNING: no such label\n" + CHATTER + "Finished with 1 problem"))
    assert "no such label" in failure.excerpt


def test_a_later_error_is_shown_beside_the_one_that_a_reader_knows():
    (failure,) = read(
        azure_step("a.cc:1:1: error: no member named 'x'\n\n" + CHATTER + "error: the tag is taken")
    )
    assert "the tag is taken" in failure.excerpt


@pytest.mark.parametrize(
    "ending",
    [
        "Build step 'Run' marked build as failure\nERROR: Step 'Publish' failed: no reports\n"
        "Finished: FAILURE",
        "ERROR: Job failed: exit code 1",
        "Exited with code exit status 2",
        "##[error]Process completed with exit code 1.\n"
        "##[error]Executing the custom container implementation failed.",
    ],
)
def test_the_words_of_the_service_are_not_the_reason(ending):
    assert [failure.message for failure in read(f"The wheel has no tag\n{ending}")] == [
        "The wheel has no tag"
    ]


@pytest.mark.parametrize(
    "log",
    [
        TRAP + CURL + TIDY,
        CURL + "+ clean_up\n+ echo Done\nDone\n+ sudo chown -R 1 .",
        "##[error]The HTTP request timed out after 00:01:40.",
        "error: https://git.example/a.zip: WinHttpReceiveResponse failed with exit code 12002\n"
        "error: building a:x64-windows failed with: BUILD_FAILED\nElapsed time: 3 s\n"
        "Please update your ports.",
        "Invoke-WebRequest : Unable to connect to the remote server\nAt D:\\get.ps1:3 char:1\n"
        "+ iwr $url\n+ ~~~\n"
        "    + CategoryInfo : InvalidOperation",
        "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7 (apt-get)\n"
        "E: Unable to lock directory",
        "E: Failed to fetch http://mirror.example/Packages.xz  Hash Sum mismatch",
        "wget: bad address 'files.example'",
        "error: Request failed after 3 retries\n"
        "  Caused by: Failed to fetch: `https://index.example/numpy/`\n"
        "  Caused by: operation timed out",
        "error: failed to get `serde` as a dependency\n\nCaused by:\n"
        "  failed to download from `https://a.example`\n\n"
        "Caused by:\n  [28] Timeout was reached",
        'go: example/a@v1.0.0: Get "https://proxy.example/a.zip": dial tcp 192.0.2.1:443: i/o timeout',
        "[INFO] BUILD FAILURE\n[ERROR] Failed to execute goal on project a: Could not transfer "
        "artifact b:c:jar:1: "
        "Connection reset -> [Help 1]\n[ERROR] \n[ERROR] To see the full stack trace of the errors, use -e.",
        "##[error]An error occurred while provisioning resources (Error Type: Disconnect).",
        "##[error]Error: pod failed to come online with error: backoff timeout",
    ],
)
def test_a_fault_of_the_network_or_the_machine_is_transient(log):
    assert is_transient(read(github_step(log) + JOB_END))


@pytest.mark.parametrize(
    "log",
    [
        CURL + "+ clean_up\n+ rm -rf tmp\n+ ./check.sh",
        TRAP + CURL + "+ leave\n+ ./check.sh\n+ leave",
        CURL + "+ test -f model.onnx",
        TRAP + "The archive has two roots\n+ leave\n" + CURL,
        "12 examples, 2 failures\n" + CURL,
        "##[error]a.py is not formatted\n##[error]read ECONNRESET",
        "error: the schema is invalid\nerror: could not send the report: connection reset by peer",
        "curl: (7) Failed to connect to localhost port 8000: Connection refused",
        "Error: connect ECONNREFUSED 127.0.0.1:5432",
        "E: Could not open lock file /var/lib/dpkg/lock-frontend - open (13: Permission denied)",
        "error: https://git.example/a.zip: WinHttpSendRequest failed with exit code 12175",
        "wget: server returned error: HTTP/1.1 404 Not Found",
        "--- FAIL: TestFetch (0.01s)\n    a_test.go:9: dial tcp: i/o timeout\nFAIL",
        "[ERROR] Failed to execute goal a:b:1:run on project a: the server said: connection reset",
        "##[error]src/net.ts(3,1): 'ECONNRESET' is never used",
        "##[error]The page on the rate limit has no title",
        'Traceback (most recent call last):\n  File "a.py"\n'
        "HTTPError: 500 Server Error for url: http://localhost/",
        "ERROR: 503 lines are too long",
    ],
)
def test_a_real_failure_that_mentions_the_network_is_not_transient(log):
    failures = read(github_step(log) + JOB_END)
    assert failures
    assert not is_transient(failures)


LOST = "##[error]Error: pod failed to come online"
NO_FILES = "##[error]No files were found with the provided path: dist."


@pytest.mark.parametrize(
    ("first", "then", "transient"),
    [(CURL, NO_FILES, True), (LOST, "TypeError: no pod", True), (CURL, "a.py is not formatted", False)],
)
def test_a_later_step_counts_unless_it_follows_from_the_first(tmp_path, first, then, transient):
    assert is_transient(read(github_step(first) + github_step(then))) is transient
    steps = []
    for name, log in (("Fetch", first), ("Then", then)):
        (tmp_path / name).write_text(github_step(log), encoding="utf-8")
        steps.append(FailedStep(f"Linux / {name}", log=tmp_path / name))
    assert is_transient(read_evidence(Evidence(tuple(steps)))) is transient


def test_a_lost_runner_does_not_excuse_another_job():
    assert not is_transient(
        read(github_step(LOST) + "Current runner version: '2'\n" + github_step("a is wrong"))
    )


@pytest.mark.parametrize(
    "log",
    [
        github_step("a.cc:1:1: error: expected ';'", code=0) + JOB_END,
        github_step(gtest("A.B") + "Passed on the second try", code=0) + JOB_END,
        github_step("##[error]a.py:1: line too long\n1 note\nDone\nBye", code=0) + JOB_END,
        github_step("Fine", code=0, script='echo "::error::No space left on device"'),
        "[ERROR] A.java:[1,2] cannot find symbol\n[INFO] BUILD FAILURE\nFinished: SUCCESS",
        github_step("a.rs: use std::error::Error\nerror: Command failed with exit code 1", code=0) + JOB_END,
        "conftest.c:9:1: error: unknown type name 'half'\nchecking for half... no",
        "Linking cmTC_1a2b\nld: cannot find -lpthreads\n-- Looking for pthread_create - not found",
        "Mutants: 90 Killed 81 Survived 9",
        "t/test_a.py::test_one\nt/test_a.py::test_two\n\n2 tests collected in 0.1s",
        "Tests: 0 failed, 9 passed\nFound 0 errors.",
        "error: no cache yet\n[1/2] Building a.o\n[2/2] Linking a",
        "  \u25cf Starting the server",
        "Schema error: Trying to register schema with name Abs, but it is already registered\n"
        "All 3 models ran.",
    ],
)
def test_nothing_is_invented_in_a_log_that_passed(log):
    assert found(log) == []


def test_an_error_in_a_step_that_passed_is_not_blamed_for_a_later_one():
    log = github_step("ld: cannot find -lblas", code=0) + github_step(gtest("A.B", NO_KERNEL)) + JOB_END
    assert found(log) == [("A.B", "missing-kernel")]


def test_a_step_is_known_to_have_passed_however_long_it_is():
    long = ("x" * 999 + "\n") * 1200
    log = github_step(long + "ld: cannot find -lblas", code=0) + github_step("The wheel has no tag")
    assert [failure.message for failure in read(log)] == ["The wheel has no tag"]


def test_a_group_that_a_script_opens_is_no_new_step():
    log = github_step(
        "##[group]Run build\na.cc:1:1: error: no\n##[endgroup]\n##[group]Run stats\n##[endgroup]"
    )
    assert found(log) == [(None, "build-error")]


@pytest.mark.parametrize(
    "log",
    [
        "##[group]Run a/b@v1\n##[endgroup]\n##[error]The token has no scope\nSuccessfully installed b\n"
        + JOB_END,
        "Finished: FAILURE",
        "Uncaught\nRangeError: bad length\n    at run (a.js:1:2)\n\nNode.js v22.1.0",
        "Finished in 2 seconds\n9 examples, 1 failure",
    ],
)
def test_a_step_that_failed_never_yields_nothing(log):
    assert found(log) == [(None, "unknown")]


CACHE = (
    "Building {}:x64-linux@1.0...\nerror: https://cache.example/9f: failed: status code {}\n"
    "note: A proxy?\nPossible causes:\n"
    "error: x-block-origin set\n"
    "CMake Error at a.cmake:1 (message):\n  Download failed, halting portfile."
)


@pytest.mark.parametrize(
    ("log", "title", "advice"),
    [
        (
            "a.onnx:1: error: failed to legalize operation 'onnx.Col2Im'\n" + CHATTER,
            "cannot lower Col2Im",
            "lowering",
        ),
        ("Fail: Unsupported model IR version: 15, max 14\nClosing", "rejects IR version 15", "new onnx"),
        ("Error: This is an invalid model. Type Error: T is unbound", "A model is refused", "check_model"),
        (
            "File already exists in database: onnx/onnx.proto\nAborted (core dumped)",
            "database: onnx/onnx.proto",
            "copies",
        ),
        (
            "Schema error: Trying to register schema with name Abs, but it is already registered\n"
            "Aborted (core dumped)",
            "schema with name Abs",
            "copies",
        ),
        (CACHE.format("re2", 404), "re2 is not in", "upload the tarball"),
        (CACHE.format("onnx", 503), "The network", "requeue"),
    ],
)
def test_onnxs_own_failures_outside_a_test_get_their_advice(log, title, advice):
    group = only_group(pipeline(failed(azure_step(log))))
    assert title in group.title
    assert advice in group.next_step


@pytest.mark.parametrize(
    ("port", "status", "todo"), [("onnx", 404, "vcpkg-asset"), ("re2", 404, None), ("onnx", 503, None)]
)
def test_only_onnxs_missing_tarball_is_tied_to_the_checklist(port, status, todo):
    (failure,) = read(
        azure_step(CACHE.format(port, status)), known=load_playbook("onnxruntime").known_failures
    )
    assert (failure.todo, failure.transient) == (todo, status == 503)


@pytest.mark.parametrize(
    ("before", "is_requeued"), [("exports.txt lacks two names\n", False), (CURL, True)], ids=["own", "retry"]
)
def test_a_build_that_stopped_before_a_failed_upload_has_still_failed(before, is_requeued):
    failures = read(azure_step(f"{before}make: *** [Makefile:9: all] Error 1\n+ ./next.sh\n{CURL}"))
    assert is_transient(failures) == is_requeued
    assert any(before.strip() in failure.excerpt for failure in failures)


@pytest.mark.parametrize(
    ("output", "is_requeued"),
    [
        ("curl: (7) Failed to connect to 127.0.0.1 port 8080 after 0 ms: Connection refused", False),
        ("+ curl -f http://127.0.0.1:80/up\ncurl: (22) The requested URL returned error: 500", False),
        ("+ curl localhost:8080/up\ncurl: (56) Recv failure: Connection reset by peer", False),
        ("fatal: unable to access 'http://[::1]:3000/a.git/': Connection timed out", False),
        ("Error: getaddrinfo ENOTFOUND undefined", False),
        ("npm ERR! code ENOTFOUND\nnpm ERR! network request to https://undefined/onnx failed", False),
        ("curl: (6) Could not resolve host: $(Mirror)", False),
        ("curl: (6) Could not resolve host: null.example", True),
        ("curl: (6) Could not resolve host: localhost.example", True),
        ("+ curl -O https://${MIRROR}/a.zip\ncurl: (56) Recv failure: Connection reset by peer", True),
        ("Error response from daemon: dial tcp: lookup files.example on 127.0.0.1:53: no such host", True),
    ],
)
def test_only_an_outside_host_can_fail_by_chance(output, is_requeued):
    failures = read(azure_step(output))
    assert is_transient(failures) == is_requeued
    assert output.splitlines()[-1] in failures[0].excerpt


def test_a_rate_limit_is_known_whichever_word_comes_first():
    assert first_match("You have exceeded a secondary rate limit", DOWNLOAD).rule == "rate-limit"


@pytest.mark.parametrize(
    ("output", "is_requeued"),
    [
        (f"a.go:3:2: undefined: limit\nFAIL\texample/pkg [build failed]\n+ ./upload.sh\n{CURL}", False),
        (f"ERROR: no such target '//:ops'\nFAILED: Build did NOT complete successfully\n{CURL}", False),
        ("+ curl -f http://localhost:80/up\ncurl: (22) The requested URL returned error: 500", False),
        ("+ curl -f https://files.example/a\ncurl: (22) The requested URL returned error: 500", True),
        (
            "ERROR: Error downloading [https://files.example/a]: GET returned 503 Service Unavailable\n"
            "INFO: Elapsed time: 3s\nINFO: 0 processes.\nFAILED: Build did NOT complete successfully",
            True,
        ),
    ],
    ids=["go, then an upload", "Bazel, then an upload", "own server", "another server", "Bazel's fetch"],
)
def test_only_a_fault_outside_the_project_is_requeued(output, is_requeued):
    assert is_transient(read(azure_step(output))) == is_requeued
