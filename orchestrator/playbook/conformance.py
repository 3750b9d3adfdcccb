from orchestrator.settings import Section


class ConformanceRules(Section):
    pass
