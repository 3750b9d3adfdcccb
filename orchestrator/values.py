"""The base of every value that is saved or printed as JSON."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Location(Value):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"
