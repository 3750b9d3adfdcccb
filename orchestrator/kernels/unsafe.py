from orchestrator.values import Location


class UnsafeEdit(Exception):
    """Why an op is left to a person, and where to look."""

    def __init__(self, reason: str, location: Location) -> None:
        super().__init__(reason, location)
        self.reason = reason
        self.location = location
