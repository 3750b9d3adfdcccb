"""The onnx commits behind a patch conflict."""

from orchestrator.blocks import markdown
from orchestrator.bump.patches.advice import conflict_advice
from orchestrator.bump.patches.planning import PatchPlanner
from orchestrator.bump.patches.series import find_series
from orchestrator.bump.patches.unified import file_diff
from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook
from tests.support import repos


def cmake(**changed):
    return "".join(f"{changed.get(f'line{n}', f'set(A{n})')}\n" for n in range(30)).encode()


def test_only_the_commit_that_brought_the_conflict_is_named(tmp_path):
    onnx = repos.init(tmp_path / "onnx")
    old, *_, new = (
        repos.commit(onnx, {"CMakeLists.txt": content}, subject)
        for subject, content in (
            ("Start", cmake()),
            ("Try something (#1)", cmake(line5="try()")),
            ("Take it back, and edit elsewhere (#2)", cmake(line29="other()")),
            ("Restructure (#3)", cmake(line5="moved()", line15="moved()")),
            ("Edit elsewhere again (#4)", cmake(line5="moved()", line15="moved()", line25="other()")),
        )
    )
    patch = file_diff("CMakeLists.txt", cmake(), cmake(line5="ours()", line15="ours()"), "100644")
    project = Repository(repos.checkout(tmp_path / "ort", old, {"cmake/patches/onnx/onnx.patch": patch}))
    tip, base, target = (
        Snapshot(project, project.head()),
        *(Snapshot(Repository(onnx), it) for it in (old, new)),
    )

    plan = PatchPlanner(tip, [base], {}, target, "").plan(find_series(tip, load_playbook("onnxruntime")))

    assert [it.subject for it in plan.outcomes[0].caused_by] == ["Restructure (#3)"]
    assert "Restructure (`#3`)" in plan.outcomes[0].sentence()
    assert "Restructure (`#3`)" in markdown.render(conflict_advice(plan.conflicts[0]))
