"""A conformance pipeline traces by itself, and the issue says what to pick."""

from tests.integration.world import REF
from tests.support.repos import commit, git
from tests.testdata.cases import abs_case, in_onnx


def test_the_first_screen_and_the_answer_name_the_fix_and_a_new_candidate_settles_it(world, moving_onnx):
    commit(moving_onnx, in_onnx(abs_case("test_abs", [1, 0, 3])), "Add a test (#1)")
    git(moving_onnx, "switch", "-q", "-C", "main")
    fix = commit(moving_onnx, in_onnx(abs_case("test_abs", [1, 0, 2])), "Fix its output (#2)")
    world.configure(azure=False, tail='[[pipeline]]\nname = "Node tests"\nconformance = true\n')

    failed = world.start(expect=1).json

    step = f"Ask ONNX to cherry-pick `{fix[:10]}` from its main."
    assert [group["next_step"] for group in failed["groups"]] == [step]
    assert step in world.github.issues[0].body.partition("## Failures")[0]
    assert [pick["commit"] for pick in failed["answer"]["cherry_pick"]] == [fix]

    git(moving_onnx, "branch", "-f", REF, fix)

    assert world.start(expect=0).json["answer"]["verdict"] == "go"
    assert "cherry-pick" not in world.github.issues[0].body
