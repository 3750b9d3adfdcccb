"""What the node tests of an op's new version say of its old kernel."""

from typing import Literal

from orchestrator.values import Value
from orchestrator.words import counted


class Experiment(Value):
    label: str
    runtime_version: str | None = None
    """None if nothing ran."""
    not_run: str = ""
    """Why nothing ran, as a clause."""
    has_tests: bool = True
    """False if onnx has none to run, so that no machine could know more."""
    newer_than: str | None = None
    """The checkout's version, if the runtime's is later."""
    is_substitute: bool = False
    """The tests are those of another commit of onnx, since this one's could not be built."""
    same: tuple[str, ...] = ()
    wrong_values: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    """For types that the kernel has."""
    new_type: tuple[str, ...] = ()
    """Refused for a type that the kernel lacks, which reusing it would not claim."""
    no_evidence: tuple[str, ...] = ()
    """They fail in the old version too, or Python cannot pass their inputs."""
    old_faults: tuple[str, ...] = ()
    """Those among them that fail in the old version too."""
    first_failure: str = "fails"
    """How the first test of `against` fails, as a clause that follows its name."""

    @property
    def against(self) -> tuple[str, ...]:
        """The tests that the old kernel fails, those with wrong values first."""
        return (*self.wrong_values, *self.refused)

    @property
    def suggested(self) -> Literal["reuse", "defer"] | None:
        if self.runtime_version is None:
            return None
        return "reuse" if self.same and not self.against else "defer"

    @property
    def objection(self) -> str:
        """One clause with the first test that the old kernel fails. Empty if it fails none."""
        if not self.against:
            return ""
        others = f" and {len(self.against) - 1} more" if len(self.against) > 1 else ""
        fault = "gives wrong values in" if self.wrong_values else "fails"
        return f"on onnxruntime {self.runtime_version} the old kernel {fault} {self.against[0]}{others}"

    @property
    def evidence(self) -> str:
        """A line or two. It holds no path, so it can be published."""
        if self.runtime_version is None:
            return f"No test ran: {self.not_run}."
        outcomes = {
            "the same": self.same,
            "with wrong values": self.wrong_values,
            "refused for a type that it has": self.refused,
            "refused for a new type": self.new_type,
            "no evidence either way": self.no_evidence,
        }
        total = counted(sum(map(len, outcomes.values())), "test")
        counts = ", ".join(f"{len(tests)} {words}" for words, tests in outcomes.items() if tests)
        sentences = [f"{total} on the old CPU kernel of onnxruntime {self.runtime_version}: {counts}."]
        if self.against:
            sentences.append(f"{self.against[0]} {self.first_failure}.")
        elif not self.same:
            sentences.append(f"{[*self.no_evidence, *self.new_type][0]} and the like show nothing.")
        elif self.old_faults:
            sentences.append(f"{self.old_faults[0]} fails, but as the old version's own.")
        if self.is_substitute:
            sentences.append("The tests are not exactly those of this commit of onnx.")
        if self.newer_than:
            sentences.append(
                f"That runtime is newer than the checkout ({self.newer_than}), "
                "so it may already have the new behaviour."
            )
        return " ".join(sentences)
