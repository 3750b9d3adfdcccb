from tests.bump.world import (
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


def test_every_pin_and_patch_that_was_left_behind_is_named(full_world):
    world = full_world
    world.add_patch({"CMakeLists.txt": numbered("build", at5="ours")})
    files = {"CMakeLists.txt": numbered("build", at5="theirs"), "onnx/defs/schema.h": schema_header(21)}
    commit(world.repo, {}, "Move only the submodule", {SUBMODULE: world.release(files=files)})
    before = world.everything()

    outcome = world.run("check", "--json", expect=1)

    assert paths(outcome.json["problems"]) == sorted(
        [CGMANIFEST, COPY, DEPS, MANIFEST, PATCH, PORTFILE, REQUIREMENTS]
    )
    assert paths(outcome.json["warnings"]) == [CAP]
    assert f"{DEPS}:2: error: names v1.15.0, but the submodule is at 1.16.0" in outcome.stderr
    assert world.everything() == before


def test_a_wrong_hash_is_a_problem_unless_hashes_are_skipped(full_world):
    assert paths(full_world.run("check", "--json", expect=1).json["problems"]) == [DEPS, PORTFILE]
    full_world.run("check", "--no-hashes")


def test_a_clone_that_lacks_the_tag_is_named_as_a_possible_cause(full_world):
    git(full_world.onnx, "tag", "-d", "v1.15.0")

    problems = full_world.run("check", "--json", "--no-hashes", expect=1).json["problems"]

    assert problems[0]["message"].endswith("does not know by that tag")


def test_a_branch_is_no_pin(full_world):
    commit(full_world.repo, {DEPS: full_world.read(DEPS).replace("tags/v1.15.0", "heads/rel-1.15.0")})

    assert paths(full_world.run("check", "--json", "--no-hashes", expect=1).json["problems"]) == [DEPS]


def test_a_lagging_cap_and_a_pin_that_waits_for_the_release_only_warn(world):
    commit(world.repo, {PORTFILE: None})
    world.release("1.16.0rc1", {"onnx/defs/schema.h": schema_header(21)}, tag=False)
    world.bump()
    commit(world.repo, {CAP: "kMaxSupportedOpset = 20;"})

    assert paths(world.run("check", "--json").json["warnings"]) == [CAP, REQUIREMENTS]


def test_uncommitted_work_is_what_is_checked(world):
    new = world.release()
    git(world.repo, "update-index", "--cacheinfo", f"160000,{new},{SUBMODULE}")
    (world.repo / REQUIREMENTS).write_text("onnx==1.16.0\n", encoding="utf-8")

    assert paths(world.run("check", "--json", expect=1).json["problems"]) == [CGMANIFEST]
