from tests.bump.sample_project import (
    CAP,
    CGMANIFEST,
    COPY,
    DEPS,
    MANIFEST,
    PATCH,
    PORTFILE,
    REQUIREMENTS,
    numbered,
    schema_header,
)
from tests.support.repos import SUBMODULE, commit, git


def paths(findings):
    return sorted(finding["path"] for finding in findings)


def test_every_pin_and_patch_that_was_left_behind_is_named(full_project):
    project = full_project
    project.add_patch({"CMakeLists.txt": numbered("build", at5="ours")})
    files = {"CMakeLists.txt": numbered("build", at5="theirs"), "onnx/defs/schema.h": schema_header(21)}
    commit(project.repo, {}, "Move only the submodule", {SUBMODULE: project.release(files=files)})
    before = project.everything()

    outcome = project.run("check", "--json", expect=1)

    assert paths(outcome.json["problems"]) == sorted(
        [CGMANIFEST, COPY, DEPS, MANIFEST, PATCH, PORTFILE, REQUIREMENTS]
    )
    assert paths(outcome.json["warnings"]) == [CAP]
    [line] = [line for line in outcome.stderr.splitlines() if line.startswith(f"{DEPS}:2: error:")]
    assert line.index("v1.15.0") < line.index("1.16.0")
    assert project.everything() == before


def test_a_wrong_hash_is_a_problem_unless_hashes_are_skipped(full_project):
    assert paths(full_project.run("check", "--json", expect=1).json["problems"]) == [DEPS, PORTFILE]
    full_project.run("check", "--no-hashes")


def test_a_clone_that_lacks_the_tag_is_named_as_a_possible_cause(full_project):
    git(full_project.onnx, "tag", "-d", "v1.15.0")

    problems = full_project.run("check", "--json", "--no-hashes", expect=1).json["problems"]

    assert "that tag" in problems[0]["message"]


def test_a_pin_that_names_a_branch_is_a_problem(full_project):
    commit(full_project.repo, {DEPS: full_project.read(DEPS).replace("tags/v1.15.0", "heads/rel-1.15.0")})

    assert paths(full_project.run("check", "--json", "--no-hashes", expect=1).json["problems"]) == [DEPS]


def test_a_lagging_cap_and_a_pin_that_waits_for_the_release_only_warn(project):
    commit(project.repo, {PORTFILE: None})
    project.release("1.16.0rc1", {"onnx/defs/schema.h": schema_header(21)}, tag=False)
    project.bump()
    commit(project.repo, {CAP: "kMaxSupportedOpset = 20;"})

    assert paths(project.run("check", "--json").json["warnings"]) == [CAP, REQUIREMENTS]


def test_uncommitted_work_is_what_is_checked(project):
    new = project.release()
    git(project.repo, "update-index", "--cacheinfo", f"160000,{new},{SUBMODULE}")
    (project.repo / REQUIREMENTS).write_text("onnx==1.16.0\n", encoding="utf-8")

    assert paths(project.run("check", "--json", expect=1).json["problems"]) == [CGMANIFEST]
