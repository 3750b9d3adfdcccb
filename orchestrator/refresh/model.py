"""How a commit of the integration stands to the base branch."""

from collections.abc import Iterator

from orchestrator.blocks.text import code, names, phrase
from orchestrator.steps.work import MANAGER, Task
from orchestrator.values import Value
from orchestrator.words import counted

_ROUND_NUMBERS = (1000, 500, 100)
_REFRESH = "Run `integrate refresh`, then `integrate REF`."


class BaseStatus(Value):
    branch: str | None
    behind: int | None = None
    """The commits that the base has and the branch lacks."""
    conflicts: tuple[str, ...] = ()
    old_pins: tuple[str, ...] = ()
    """The files in which the base has gained a pin that the bump would move."""
    unknown: str | None = None
    """Why it cannot be told whether the two merge, and what to do about that."""

    def distance(self, *, roughly: bool = False) -> str:
        """Roughly, it names only a long way: a count would rewrite the issue whenever the base moves."""
        if self.behind is None:
            return ""
        if not roughly:
            return f"{counted(self.behind, 'commit')} behind" if self.behind else "up to date with"
        at_least = next((number for number in _ROUND_NUMBERS if self.behind >= number), None)
        return f"{at_least:,} or more commits behind" if at_least else ""

    def tasks(self) -> Iterator[Task]:
        base = self.branch or "the base branch"
        if self.unknown:
            title = f"no comparison with {base}"
            problem = phrase("**Not known** whether it merges into {}", code(base) if self.branch else base)
            yield Task(
                "base-unknown", title, problem, "`integrate status` says why.", MANAGER, [self.unknown]
            )
        if paths := self.conflicts:
            yield Task(
                "base-conflict",
                f"{counted(len(paths), 'conflict')} with {base}",
                phrase("**Conflict** with {} in {}", code(base), names(paths, 2)),
                f"{_REFRESH} Until then GitHub starts no `pull_request` workflow.",
                MANAGER,
                [f"Conflict with {base} in {path}" for path in paths],
            )
        if paths := self.old_pins:
            yield Task(
                "base-pin",
                f"{counted(len(paths), 'pin')} of the old onnx on {base}",
                phrase("{} has gained **a pin of the old onnx** in {}", code(base), names(paths, 2)),
                _REFRESH,
                MANAGER,
                [f"Pin of the old onnx on {base} in {path}" for path in paths],
            )
