"""What the plan of the worked release says under other configs."""

from orchestrator.integration.plan import Plan
from tests.docs.sample_release import REF
from tests.support.cli import integrate


def test_preflight_follows_the_commits_and_only_a_plan_that_queues_warns_of_its_round(
    release, tmp_path, monkeypatch
):
    monkeypatch.setattr(Plan, "builds", ["default"])
    (tmp_path / "local.toml").touch()

    plan = integrate(REF, "--dry-run", "--config", tmp_path / "local.toml", expect=0).stdout

    findings, _, actions = plan.partition("Plan:")
    assert "expected to fail" in findings and "expected to fail" not in actions
    assert "Preflight" not in findings
    assert actions.rindex("Commit the") < actions.index("Preflight") < actions.index("Write the report")
