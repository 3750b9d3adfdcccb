"""The base of every value that is saved or printed as JSON."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    # Validators are built on first use, so that a command pays only for the values that it handles.
    model_config = ConfigDict(frozen=True, defer_build=True)
