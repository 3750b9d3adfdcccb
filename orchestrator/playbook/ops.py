from orchestrator.settings import Section


class OpsRules(Section):
    pass
