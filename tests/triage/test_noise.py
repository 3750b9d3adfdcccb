"""A fault of the network next to a real failure must not get a pipeline re-queued."""

from functools import partial

import pytest

from orchestrator.playbook import load_playbook
from orchestrator.triage.reading import is_transient
from tests.triage.samples import (
    JOB_END,
    NO_KERNEL,
    RETRY,
    STAMP,
    azure_step,
    found,
    github_step,
    gtest,
    pytest_section,
    read,
)

CURL = "curl: (28) Failed to connect to files.example port 443: Connection timed out\n"
NPM = "npm error code ECONNRESET\nnpm error network aborted\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "check.py", line 1, in <module>\n    check()\n'
TRIED_AGAIN = (
    "##[error]Bash exited with code '1'.\n"
    "##[warning]RetryHelper encountered task failure, will retry (attempt #: 1 out of 3) after 1000 ms\n"
)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (CURL, "ERROR: the package lacks libonnxruntime.so"),
        (CURL, "Size check failed: 2 MB"),
        (CURL + TRACEBACK, "AssertionError: the download is too large"),
        (CURL + TRACEBACK, "KeyError: 'opset'"),
        (NPM, "1 problem in backend.ts"),
        (TRACEBACK, "ConnectionRefusedError: [Errno 111] Connection refused"),
        ("cache: No space left on device\n[2/2] Linking a\n", "The binary is too large"),
        (
            "fatal: unable to access 'https://git.example/': Connection timed out\n"
            "##[warning]Git fetch failed with exit code 128, back off 3 seconds before retry.\n"
            "From https://git.example\n",
            "The binary is too large",
        ),
        ("##[error]", "a.sh: line 3: unexpected EOF while looking for matching quote"),
    ],
)
def test_a_step_that_ends_on_a_fault_of_its_own_is_not_transient(log, message):
    (failure,) = read(azure_step(log + message))
    assert (failure.category, failure.transient, failure.message) == ("unknown", False, message)


@pytest.mark.parametrize(
    "log",
    [
        CURL + "ERROR: could not download the models\nGiving up.",
        CURL + "gzip: stdin: unexpected end of file\ntar: Error is not recoverable: exiting now",
        "error: https://git.example/re2.tar.gz: failed: status code 502\n"
        "error: building re2:x64-linux failed with: BUILD_FAILED",
        f"      {RETRY.format(0)}      ERROR: No matching distribution found for setuptools\n"
        "error: subprocess-exited-with-error\n\u00d7 It did not run successfully.\n\u2502 exit code: 1\n"
        "\u2570\u2500> See above for output.",
        'Exception in thread "main" java.io.IOException: Downloading gradle-8.7-bin.zip failed\n'
        "\tat org.gradle.wrapper.Download.run(Download.java:110)\n"
        "Caused by: java.net.SocketTimeoutException: Connect timed out",
        f"#9 2.10 {CURL}"
        '#9 ERROR: process "/bin/sh -c ./deps.sh" did not complete successfully: exit code: 28\n------\n'
        f" > [3/4] RUN ./deps.sh:\n2.10 {CURL}------\nDockerfile:4\n   4 | >>> RUN ./deps.sh\n"
        'ERROR: failed to solve: process "/bin/sh -c ./deps.sh" did not complete successfully: exit code: 28',
        "##[error]The request: 44 was abandoned due to an infrastructure failure.",
        "a.cc:1:1: fatal error: No space left on device\n[2/9] Building b\nninja: build stopped.",
    ],
)
def test_one_fault_reported_in_several_ways_stays_transient(log):
    assert is_transient(read(azure_step(log)))


def test_of_a_step_that_azure_tried_again_only_the_last_try_counts():
    assert found(azure_step(NPM + TRIED_AGAIN + "Done.", code=0)) == []
    assert found(azure_step(NPM + TRIED_AGAIN + gtest("A.B", NO_KERNEL))) == [("A.B", "missing-kernel")]


def test_a_shells_trace_is_not_passed_off_as_an_error_message():
    (failure,) = read(azure_step("Checking\n+ grep -q libonnxruntime.so\n+ ls"))
    assert "no message" in failure.message and failure.message.endswith("grep -q libonnxruntime.so; ls")


def test_buildkits_recap_does_not_hide_a_commands_last_output():
    failed = 'process "/bin/sh -c ./check.sh" did not complete successfully: exit code: 1'
    recap = "------\n2.10 bad checksum\n------\n   4 | >>> RUN ./check.sh"
    log = f"#9 2.10 bad checksum\n#9 ERROR: {failed}\n{recap}\nERROR: failed to solve: {failed}"
    assert [failure.message for failure in read(azure_step(log))] == ["bad checksum"]


def test_a_long_message_ends_with_a_sentence():
    start = (
        "We stopped hearing from agent pool-7. Verify the agent machine is running and has a healthy network."
    )
    assert read(f"##[error]{start} {'Anything can cause this, ' * 9}and more.")[0].message == start


@pytest.mark.parametrize(
    ("log", "failure"),
    [
        ("a.csproj : error NU1605: Warning As Error: Detected package downgrade: A", (None, "dependency")),
        ("npm error `npm ci` can only install with an existing package-lock.json", (None, "dependency")),
        (
            gtest("ModelTests/ModelTest.Run/cpu__models_opset17_test_stft_model", NO_KERNEL),
            ("test_stft", "missing-kernel"),
        ),
    ],
)
def test_rarer_spellings_are_read(log, failure):
    assert found(log) == [failure]


def test_the_numbers_of_pytests_approx_are_kept():
    log = pytest_section(
        "test_scale", "assert 0.5 == 0.6 \u00b1 6.0e-07", "Obtained: 0.5", "Expected: 0.6 \u00b1 6.0e-07"
    )
    assert read(log)[0].numbers == {"actual": 0.5, "expected": 0.6, "tolerance": 6e-07}


def test_pytests_approx_may_print_no_tolerance():
    log = pytest_section("test_ratio", "assert 1.0 == inf", "Obtained: 1.0", "Expected: inf")
    assert read(log)[0].numbers == {"actual": 1.0, "expected": "inf"}


def test_the_byte_array_that_new_kernels_outdate_is_a_known_failure():
    log = gtest(
        "KernelTypeStrResolverUtilsTest.VerifyLayoutTransformationRequiredOpsResolver", "Value of: ok"
    )
    (failure,) = read(log, known=load_playbook("onnxruntime").known_failures)
    assert "kernel_type_str_resolver_utils.cc" in failure.advice


COMPILE_ERROR = "a.cc:1:1: error: 'x' was not declared\n"
PASSED = "Ran 2 tests in 0.001s\n\nOK\n"
FAILED = "test_a (m.T) ... FAIL\nRan 2 tests in 0.001s\n\nFAILED (failures=1)\n"


@pytest.mark.parametrize(
    "printed",
    [COMPILE_ERROR, CURL, "ERROR: No matching distribution found for onnx\n", "a: No space left on device\n"],
)
@pytest.mark.parametrize("step", [str, azure_step])
def test_what_python_flushes_after_failed_tests_is_no_further_failure(printed, step):
    assert [failure.test for failure in read(step(f"{FAILED}loading\n{printed}done\n"))] == ["test_a"]


def test_what_python_flushes_after_passed_tests_is_no_build_error():
    assert read(PASSED + COMPILE_ERROR) == []


@pytest.mark.parametrize(
    ("log", "category"),
    [
        (f"{FAILED}+ g++ a.cc\n{COMPILE_ERROR}", "build-error"),
        (f"{FAILED}{COMPILE_ERROR}make: *** [Makefile:2: a.o] Error 1\n", "build-error"),
        (f"{PASSED}{COMPILE_ERROR}    1 | x;\n      | ^\n", "build-error"),
        (f"{COMPILE_ERROR}ninja: build stopped: subcommand failed.\n{FAILED}", "build-error"),
        (azure_step(PASSED + COMPILE_ERROR), "build-error"),
        (PASSED + CURL, "infrastructure"),
        (f"{FAILED}Segmentation fault (core dumped)\n", "crash"),
    ],
)
def test_a_real_error_beside_a_unittest_run_still_counts(log, category):
    assert category in [failure.category for failure in read(log)]


FULL = "No space left on device"


@pytest.mark.parametrize("step", [azure_step, github_step])
@pytest.mark.parametrize(
    "log",
    [
        f"{FULL}\nERROR: the package lacks libonnxruntime.so",
        f"Known causes of failure: {FULL}\nSize check failed: 2 MB",
        f"{FULL}\nopset 21 != 22",
        f"{FULL}\n{TRACEBACK}KeyError: 'opset'",
        f"{FULL}\nERROR: the op list is stale\nmake: *** [Makefile:3: check] Error 1",
        f"+ echo '{FULL}'\n{FULL}\n+ exit 1",
        f"2 failed, 7 passed\ncp: error writing 'results.xml': {FULL}",
        "Seen last week: We stopped hearing from agent pool-7\nERROR: the package lacks libonnxruntime.so",
    ],
)
def test_transient_words_that_are_not_the_cause_requeue_nothing(step, log):
    failures = read(step(log))
    assert failures and not is_transient(failures)


@pytest.mark.parametrize(
    "log",
    [
        f"cp: error writing 'a.so': {FULL}",
        f"tar: a.so: Cannot write: {FULL}\ntar: Exiting with failure status due to previous errors",
        f"/usr/bin/ld: final link failed: {FULL}\ncollect2: error: ld returned 1 exit status\n"
        "make: *** [Makefile:3: a.so] Error 1",
        f"{TRACEBACK}OSError: [Errno 28] {FULL}",
        f"ERROR: Could not install packages due to an OSError: [Errno 28] {FULL}\n\n[notice] Update pip",
        f"fatal: write error: {FULL}\nfatal: fetch-pack: invalid index-pack output",
    ],
)
def test_a_full_disk_that_ended_the_step_is_transient(log):
    assert is_transient(read(azure_step(log)))


@pytest.mark.parametrize("step", [azure_step, partial(github_step, code=0)])
@pytest.mark.parametrize("log", [CURL, "##[error]The wheel has no metadata\n", gtest("A.B", NO_KERNEL)])
def test_a_log_reads_the_same_with_debug_logging(step, log):
    debug = "".join(
        f"{STAMP}##[debug]{text}\n" for text in ("success:false", "a.cc:1:1: error: x", "Result: false") * 2
    )
    plain = step(log) + JOB_END
    verbose = plain.replace("\n", f"\n{debug}")

    def summary(text):
        return [(failure.category, failure.message, failure.excerpt) for failure in read(text)]

    assert summary(verbose) == summary(plain)
    assert summary(verbose) or "##[error]" not in plain
