"""What a conformance run really tested. It goes with the results wherever they are shown."""

from typing import Any, Literal

from pydantic import model_validator

from orchestrator.values import Value
from orchestrator.words import clip, series

CPU = "CPUExecutionProvider"

Build = Literal["branch", "older", "other", "unknown", "no-checkout"]
_BUILDS: dict[Build, str] = {
    "older": "the runtime is older than the checkout",
    "other": "the runtime is not the branch's build",
    "unknown": "the runtime does not say which commit it was built from",
    "no-checkout": "the runtime was compared with no checkout",
}


class Provenance(Value):
    """It holds no local path, so it can be published."""

    runtime_version: str
    runtime_commit: str | None = None
    """As the runtime reports it, which is abbreviated."""
    provider: str = CPU
    build: Build
    """How the runtime relates to the checkout."""
    onnx_version: str
    onnx_commit: str
    """The one whose tests were asked for."""
    is_pinned: bool
    """The checkout pins that commit."""
    substitute: str | None = None
    """The version of the installed onnx whose tests ran instead, where they are not exactly the commit's."""
    tests_run: int
    tests_in_all: int
    selection: str = ""
    """How the tests were chosen, such as `matching 'dft'`. Empty for all that the project does not skip."""
    changed_since_release: bool = False
    """They were chosen as changed since a commit that carries a release's tag."""
    chosen_by_name: bool = False
    """A pattern of names chose them, alone or among the changed tests."""

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, saved: Any) -> Any:
        """Format 1 said only in the words of `selection` that a pattern was used."""
        if isinstance(saved, dict) and "chosen_by_name" not in saved:
            return {**saved, "chosen_by_name": str(saved.get("selection")).startswith("matching")}
        return saved

    @property
    def runtime(self) -> str:
        commit = f"commit {self.runtime_commit}, " if self.runtime_commit else ""
        return f"onnxruntime {self.runtime_version} ({commit}{short_name(self.provider)})"

    @property
    def tests(self) -> str:
        source = f"onnx {self.onnx_version} ({self.onnx_commit[:10]})"
        source = f"an installed onnx {self.substitute}" if self.substitute else source
        chosen = f", {clip(self.selection, 100)}," if self.selection else ""
        return f"{self.tests_run:,} of the {self.tests_in_all:,} node tests of {source}{chosen}"

    @property
    def doubts(self) -> list[str]:
        """Why the results need not hold for the branch."""
        doubts = [_BUILDS[self.build]] if self.build != "branch" else []
        if self.substitute:
            doubts.append(f"the tests are not exactly those of {self.onnx_commit[:10]}")
        if self.build == "branch" and not self.is_pinned:
            doubts.append("the branch pins another onnx")
        return doubts

    @property
    def is_advice(self) -> bool:
        return bool(self.doubts)

    @property
    def summary(self) -> str:
        whose = "the branch's build, " if self.build == "branch" else ""
        return f"{self.tests} on {whose}{self.runtime}"

    @property
    def caution(self) -> str:
        return f"Advice only: {series(self.doubts)}." if self.is_advice else ""

    @property
    def note(self) -> str:
        """For a table's cell, where the end may be cut off."""
        return f"advice only: {self.summary}" if self.is_advice else self.summary


def short_name(provider: str) -> str:
    return provider.removesuffix("ExecutionProvider")
