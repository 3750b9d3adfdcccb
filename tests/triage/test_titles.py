"""A group's title holds the error's own words, and its id does not depend on them."""

import pytest

from orchestrator.triage.grouping import group_failures
from orchestrator.triage.titles import LONGEST_TITLE, own_words
from tests.triage.samples import JOB_END, github_step, gtest, read
from tests.triage.test_groups import BUILD, LOST, STFT, failed, only_group, pipeline

WORK = "Reading the manifest\nListing 9 entries\nPacking the archive\n"
LAST_ERROR = "error: the archive has two roots\n"
OPTION = "clang: error: unknown argument '-fplover'\n"


def title_of(output):
    return group_failures([pipeline(failed(github_step(output), step=""))])[0].title


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (
            r"C:\Program Files\Tools 2\a.targets(4,5): Error MSB1: no [D:\b\c.vcxproj]",
            "a.targets(4,5): Error MSB1: no",
        ),
        (r"cannot copy C:\a\b.dll to D:\c\d.dll", "cannot copy b.dll to d.dll"),
        ("[ERROR] fatal: cannot open '/srv/ci/out/a.zip'", "cannot open 'a.zip'"),
        ("Caused by: java.io.IOException: closed", "IOException: closed"),
        ("/bin/sh: 1: pnpm: not found", "pnpm: not found"),
        ("error: no ref refs/tags/ci/nightly/12", "no ref refs/tags/ci/nightly/12"),
        ("GET https://files.example/a/b/c.whl gave 404", "GET files.example/.../c.whl gave 404"),
        ("error C2065: 'x': undeclared", "error C2065: 'x': undeclared"),
        ("--plover is no option", "--plover is no option"),
        (
            "The disk is gone. " + "Try it again later. " * 9,
            "The disk is gone. " + "Try it again later. " * 6,
        ),
        ("error:", "error"),
        ("e: file:///w/com/***/ui/A.kt:4:9 no name", "A.kt:4:9 no name"),
    ],
)
def test_paths_and_prefixes_are_left_out(message, words):
    assert own_words(message) == words.strip()


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (
            "clang++: error: unsupported option '-fkeep-static'\nninja: build stopped: x",
            "option '-fkeep-static'",
        ),
        ("Cannot find level-7\n# The error is somewhere above this text", "level-7"),
        (
            "Cannot bundle a.js\n    at run (a.js:1:2) {\n  errors: [Getter/Setter],\n  code: 'X'\n}",
            "bundle a.js",
        ),
        ("SyntaxError: bad literal\nRuntimeError: shard 3 failed!", "bad literal"),
        ("error: " + "a very long story and " * 12 + "no licence", "no licence"),
        (
            "* What went wrong:\nExecution failed for task ':a'.\n> Levels 11 and 21 differ.\n\n* Try:",
            "11 and 21",
        ),
        (
            "e: file:///w/A.kt:4:9 Unresolved reference: Kind\ne: file:///w/A.kt:9:9 Cannot infer a type\n"
            "* What went wrong:\nExecution failed for task ':a'.\n"
            "> Compilation error. See log for more details\n",
            "A.kt:4:9 Unresolved reference",
        ),
        (
            "e: file:///w/A.kt:4:9 Argument type mismatch\n"
            "* What went wrong:\nExecution failed for task ':a'.\n> Compilation finished with errors\n",
            "Build error: A.kt:4:9",
        ),
        (
            "* What went wrong:\n> Resource linking failed\n  ERROR: no icon named a\n  ERROR: no icon b",
            "no icon named a",
        ),
        ("npm error code ENOENT\nnpm error enoent Could not read package.json", "read package.json"),
        (gtest("A.B", "Value of: ok", "  Actual: false", "Expected: true"), "Actual: false"),
        (
            "1/1 Test #1: exports ...***Failed 0.1 sec\nchecking\nerror: two names lack",
            "exports two names lack",
        ),
    ],
)
def test_the_title_holds_the_cause(output, words):
    assert words in title_of(output)


def test_a_long_error_loses_names_first_and_then_whole_words():
    assert own_words("no 'a::b::Graph' {aka 'G<int>'} in ai.onnx.Model", 25) == "no 'Graph' in Model"
    assert own_words("alpha bravo charlie delta echo foxtrot golf", 30) == "alpha bravo charlie ... golf"
    assert len(title_of(gtest("A." + "B" * 90, "a long story " * 30))) <= LONGEST_TITLE


@pytest.mark.parametrize("tried", [OPTION, "E: Unable to locate package libwren2\n"])
def test_an_error_that_the_step_got_past_is_not_blamed_but_is_shown(tried):
    (failure,) = read(github_step(tried + WORK + LAST_ERROR))
    assert (failure.category, failure.message) == ("unknown", LAST_ERROR.strip())
    assert tried.strip() in failure.excerpt


@pytest.mark.parametrize(
    "output",
    [
        OPTION + LAST_ERROR,
        OPTION + WORK,
        OPTION + WORK + "make: *** [a.o] Error 1\n" + LAST_ERROR,
        "a.cc:1:2: error: 'Body' was not declared\n" + WORK + LAST_ERROR,
    ],
)
def test_an_error_counts_without_evidence_that_the_step_got_past_it(output):
    assert [failure.category for failure in read(github_step(output))] == ["build-error"]


@pytest.mark.parametrize(
    ("mark", "after", "fails"),
    [
        ("WARNING: the folder is not on PATH", WORK, False),
        ("WARNING: the folder is not on PATH", "", True),
        ("Coverage is 70%", WORK, True),
        ("WARNING: old\n##[error]Unable to install it", WORK, True),
    ],
)
def test_an_actions_mark_on_a_warning_is_no_failure(mark, after, fails):
    log = f"##[group]Run example/setup@v3\nwith:\n##[endgroup]\n##[error]{mark}\n{after}{JOB_END}"
    assert bool(read(log)) == fails


def test_a_message_is_not_followed_by_its_own_copy():
    assert title_of("Too many retries. Stop.\n##[error]Too many retries.").count("retries") == 1


def test_the_first_error_is_the_first_group():
    output = "z.cc:1:2: error: 'Zeta' was not declared\na.cc:1:2: error: 'Alpha' was not declared\n"
    assert "Zeta" in title_of(output)


@pytest.mark.parametrize(
    ("log", "stored"),
    [
        (BUILD, "1b73040287"),
        (LOST, "af06c813f3"),
        (STFT, "e8ea1a645a"),
        (github_step(LAST_ERROR), "fab1c184f3"),
    ],
)
def test_ids_are_those_that_earlier_releases_stored(log, stored):
    assert only_group(pipeline(failed(log))).id == stored
