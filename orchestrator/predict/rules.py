"""The playbook's `[predict]` table."""

from orchestrator.settings import Section


class PredictRules(Section):
    folded: tuple[str, ...] = ()
    """Ops that become constants when shapes are known, as in node tests, so that no kernel is sought."""


TABLE = PredictRules
