"""`integrate defer`, and what the whole job makes of its commits."""

import re
from pathlib import Path

import pytest

from orchestrator.branch import IntegrationBranch
from orchestrator.branch.deferrals import deferrals_on
from orchestrator.git import Repository
from tests.defer.sample import BRANCH, FILTER_TEXT, FILTERS, FUSION, UNIFORM_TESTS, Sample, fusion
from tests.ops.samples import entry
from tests.support.repos import commit, git


def names(ops):
    return [op["name"] for op in ops]


def recorded(sample):
    repository = Repository(sample.repo)
    with repository.steady():
        return [op.label for op in deferrals_on(IntegrationBranch(repository, "1.2.0"), "HEAD")]


def test_a_deferred_regression_leaves_the_open_work_in_another_clone(sample, tmp_path):
    result = sample.defer("randomuniformlike", "Shape-22", why="Ask @someone\nlater")
    git(tmp_path, "clone", "-q", str(sample.repo), "other")
    git(tmp_path / "other", "branch", "-q", "main", "origin/main")
    git(tmp_path / "other", "remote", "remove", "origin")

    job = Sample(sample.onnx, tmp_path / "other").run("1.2.0", "--json").json

    assert result["skipped"] == job["defer"]["skipped"] == UNIFORM_TESTS
    first = job["defer"]["deferred"][0]
    assert (first["name"], first["version"], first["why"]) == ("RandomUniformLike", 22, "Ask @someone\nlater")
    assert (first["regression"], first["also_stops"]) == (True, ["Bernoulli-22"])
    assert sorted(names(job["ops"]["ops"])) == ["Det", "Sin", "Tan"]
    assert job["predict"]["tests"] == ["test_abs_double", "test_det"]
    report = Path(job["report"]).read_text(encoding="utf-8")
    assert "**a regression**: Ask `@someone` later" in report
    assert "op-regression" not in [item["kind"] for item in job["open"]]


def test_steps_that_run_alone_do_not_list_a_deferred_op_as_open(sample):
    def waiting(*flags):
        result = sample.run("kernels", "--dry-run", "--json", *flags).json
        return names(result["manual"] + result["left_alone"])

    assert "RandomUniformLike" in waiting()
    sample.defer("RandomUniformLike")

    ops = sample.run("ops", "--json").json
    assert "RandomUniformLike" in set(names(ops["deferred"])) - set(names(ops["ops"]))
    assert re.search("RandomUniformLike-22 .*regression.*Next release", sample.run("ops").stdout)
    assert "RandomUniformLike" not in waiting()
    assert "RandomUniformLike" in waiting("--op", "RandomUniformLike")


def test_skips_are_exact_and_keep_the_files_form(sample):
    sample.defer("det-22", why="Später\n// soon")

    comment = "// onnx 1.2.0, deferred Det-22: Sp?ter // soon"
    assert sample.filters == FILTER_TEXT.replace(
        '" // theirs',
        f'", // theirs\r\n\t\t"^test_det_(cpu|cuda)$", {comment}'
        f'\r\n\t\t"^test_det_of_uniform_(cpu|cuda)$" {comment}',
    )
    assert git(sample.repo, "for-each-ref", "refs/integrate/generated") == ""


def test_a_dry_run_and_a_second_run_commit_nothing(sample):
    start = git(sample.repo, "rev-parse", "HEAD")
    assert "test_det_(cpu|cuda)" in sample.defer("Det", "--dry-run")["diff"]
    first = sample.defer("Det")["commit"]

    again = sample.defer("Det", why="Another reason")

    assert git(sample.repo, "rev-parse", "HEAD", "HEAD^").split() == [first, start]
    assert (again["commit"], again["skipped"], again["deferred"][0]["why"]) == (None, [], "Next release")


def test_with_no_filter_file_the_commit_is_empty(sample):
    commit(sample.repo, {FILTERS: None})

    result = sample.defer("Det")

    assert result["commit"] == git(sample.repo, "rev-parse", "HEAD")
    assert (result["changed"], recorded(sample)) == ([], ["Det-22"])
    sample.defer("Det", "--undo")
    assert recorded(sample) == []


def test_a_revert_opens_the_op_again_also_after_a_rebase(sample):
    sample.defer("Det")
    git(sample.repo, "revert", "--no-edit", "HEAD")
    assert recorded(sample) == []

    git(sample.repo, "switch", "-q", "main")
    commit(sample.repo, {"README": "The base moves."})
    git(sample.repo, "rebase", "-q", "main", BRANCH)
    assert recorded(sample) == []

    git(sample.repo, "revert", "--no-edit", "HEAD")
    assert recorded(sample) == ["Det-22"]


def test_once_the_kernel_is_written_its_skips_can_go(sample):
    sample.defer("Det")
    sample.defer("RandomUniformLike")
    sample.register(entry("Det", 22))

    plan = sample.plan()

    assert names(plan["defer"]["deferred"]) == ["RandomUniformLike"]
    assert [(it["name"], it["needless_skips"]) for it in plan["defer"]["done"]] == [("Det", ["test_det"])]
    assert "integrate defer --undo Det-22" in [todo["command"] for todo in plan["checklist"]]
    assert sample.defer("Det-22", "--undo")["unskipped"] == ["test_det"]
    assert sample.defer("RandomUniformLike", "--undo")["unskipped"] == UNIFORM_TESTS
    assert sample.filters == FILTER_TEXT


def test_missing_types_stay_deferred_until_the_kernel_has_them(sample):
    assert sample.defer("Abs")["skipped"] == ["test_abs_double"]
    assert names(sample.summary("defer")["deferred"]) == ["Abs"]

    sample.register(entry("Abs", 13, type_="double"))

    assert names(sample.summary("defer")["done"]) == ["Abs"]


def test_an_optimizer_list_can_be_deferred_until_it_has_the_version(sample):
    sample.defer("Tan")
    plan = sample.plan()
    assert (names(plan["defer"]["deferred"]), plan["ops"]["optimizers"]) == (["Tan"], [])

    commit(sample.repo, {FUSION: fusion("7, 22")})

    assert names(sample.summary("defer")["done"]) == ["Tan"]


def test_deferring_another_providers_work_does_not_cover_a_later_regression(sample):
    [deferred] = sample.defer("Sin")["deferred"]
    assert (deferred["providers"], deferred["regression"]) == (["cuda"], False)
    table = next(sample.repo.rglob("cpu_execution_provider.cc"))
    text = table.read_text(encoding="utf-8").replace(entry("Sin", 22), "")
    commit(sample.repo, {table.relative_to(sample.repo).as_posix(): text})

    plan = sample.plan()

    assert plan["defer"]["deferred"] == []
    assert ("Sin", "regression") in [(op["name"], op["action"]) for op in plan["ops"]["ops"]]


@pytest.mark.parametrize(
    ("arguments", "why", "said"),
    [
        (["Det", "Bernouli"], "x", "Did you mean 'Bernoulli'?"),
        (["Det,Cos"], "x", "Cos-7 needs nothing"),
        (["RandomUniformLike-1"], "x", "Did you mean RandomUniformLike-22?"),
        (["Det-99"], "x", "no version 99"),
        (["Det"], "...", "needs a reason"),
        (["Det"], "x" * 1001, "limit of 1,000"),
        (["Det", "--release", "1.1.0"], "x", "no branch integrate/onnx-1.1.0"),
    ],
    ids=lambda it: str(it)[:20],
)
def test_bad_input_commits_nothing(untouched, arguments, why, said):
    error = untouched.defer(*arguments, why=why, expect=2)["error"]

    assert said in f"{error['cause']} {error['next_step']}"
    assert recorded(untouched) == []
