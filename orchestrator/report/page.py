"""One rendering of a report."""

from dataclasses import dataclass, field

from orchestrator.blocks.text import prose
from orchestrator.blocks.view import View
from orchestrator.failure_kinds import Owner
from orchestrator.report.boxes import open_todos
from orchestrator.report.model import Report
from orchestrator.report.readiness import OpenItem, open_items
from orchestrator.steps.work import Todo


@dataclass(frozen=True)
class Page:
    report: Report
    ticks: frozenset[str] = frozenset()
    view: View = field(default_factory=View)

    @property
    def open_todos(self) -> list[Todo]:
        return open_todos(self.report.work, self.ticks)

    @property
    def open_items(self) -> list[OpenItem]:
        return open_items(self.report, self.ticks)

    def owner_name(self, owner: Owner) -> str:
        own = {Owner.BOTH: "Both projects", Owner.INFRASTRUCTURE: "Infrastructure"}
        return prose(own.get(owner) or owner.title_for(self.report.project))
