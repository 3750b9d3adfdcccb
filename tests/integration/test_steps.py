"""Every output of a step comes from one summary, so the outputs agree."""

import re
from pathlib import Path

from orchestrator.files import shipped_file
from orchestrator.registry import STEPS
from tests.kernels.conftest import onnx_clone, runtime
from tests.kernels.runtime import TABLE, class_name, cpu_kernels, table

__all__ = ["onnx_clone", "runtime"]


def test_the_whole_job_and_the_step_alone_plan_the_same_kernels_for_a_renamed_provider(runtime, tmp_path):
    checkout = runtime(cpu_kernels(Pad=19, Flatten=13))
    text = shipped_file("playbooks/onnxruntime.toml").read_text(encoding="utf-8")
    playbook = tmp_path / "renamed.toml"
    playbook.write_text(re.sub(r'(provider\.|fallback = ")cpu', r"\1host", text), encoding="utf-8")

    alone = checkout.kernels("1.16.0", "--dry-run", "--playbook", playbook)
    whole = checkout.run("1.16.0", "--playbook", playbook, "--json").json["kernels"]

    assert [(op["name"], op["provider"]) for op in whole["registered"]] == [
        ("Flatten", "host"),
        ("Pad", "host"),
    ]
    assert whole["registered"] == alone["registered"]


def test_the_dry_run_says_why_an_op_is_left_to_a_person(runtime):
    checkout = runtime({TABLE: table(class_name("Pad", 19))})

    outcome = checkout.run("1.16.0", "--dry-run", "--all", "--json")

    [manual] = outcome.json["kernels"]["manual"]
    said = " ".join(outcome.stderr.split())
    assert manual["reason"] in said
    assert f"{manual['file']}:{manual['line']}" in said


def test_the_dry_run_opens_with_what_people_must_do(runtime):
    checkout = runtime({TABLE: table(class_name("Pad", 19))})

    first_screen = "\n".join(checkout.run("1.16.0", "--dry-run").stdout.splitlines()[:20])

    assert "1 op regression: Pad-21" in first_screen
    assert "1 manual kernel edit: Pad-21" in first_screen


def test_the_terminal_the_json_and_the_report_count_one_checklist(runtime, tmp_path):
    checkout = runtime(cpu_kernels(Pad=19))
    playbook = tmp_path / "more.toml"
    playbook.write_text(
        'extends = "onnxruntime"\n[bump.todo.notes]\ntitle = "Write the release notes"\n'
        '[[kernels.follow_up]]\ntitle = "Tell the mobile team."\nafter = ["**/*.cc"]\n',
        encoding="utf-8",
    )

    outcome = checkout.run("1.16.0", "--playbook", playbook, "--json")

    titles = [todo["title"] for todo in outcome.json["checklist"]]
    assert {"Write the release notes", "Tell the mobile team."} <= set(titles)
    assert Path(outcome.json["report"]).read_text(encoding="utf-8").count("<!-- todo:") == len(titles)
    assert re.search(rf"\b{len(titles)} (open )?checklist items", " ".join(outcome.stderr.split()))
    assert set(STEPS) <= outcome.json.keys()
