from orchestrator.settings import Section


class KnownFailure(Section):
    pass
