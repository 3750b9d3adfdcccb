from orchestrator.settings import Section


class KernelRules(Section):
    pass
