from orchestrator.settings import Section


class BumpRules(Section):
    pass
