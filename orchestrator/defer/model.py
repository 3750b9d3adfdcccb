"""What the merge goes ahead without."""

from collections.abc import Iterator

from orchestrator.blocks.model import Block, Bullets, Section
from orchestrator.blocks.text import code, lines, names, phrase
from orchestrator.blocks.view import Priority, View
from orchestrator.branch.deferrals import Deferral
from orchestrator.defer.earlier import MergedDeferral
from orchestrator.steps.summary import Summary
from orchestrator.steps.work import Replaces, Todo, WorkItem
from orchestrator.words import counted, series


class Deferred(Deferral):
    """A deferral as things stand now."""

    skipped: tuple[str, ...] = ()
    needless_skips: tuple[str, ...] = ()
    """Those of the skipped tests that no longer lack a kernel."""


class DeferSummary(Summary):
    title = "Deferred"

    deferred: tuple[Deferred, ...] = ()
    done: tuple[Deferred, ...] = ()
    """Once deferred, and the work has since been done."""
    skipped: tuple[str, ...] = ()
    earlier: tuple[MergedDeferral, ...] = ()
    """By other releases, and still open."""

    def for_reviewers(self) -> Iterator[Block]:
        yield Bullets([*map(_described, self.deferred)])

    def work(self) -> Iterator[WorkItem]:
        for op in self.deferred:
            yield from map(Replaces, (op.label, *op.also_stops))
        for op in self.done:
            if op.needless_skips:
                yield Todo(
                    id=f"deferred-skips-{op.label}",
                    title=f"Remove the skips of {op.label}, which is no longer deferred",
                    detail=f"{counted(len(op.needless_skips), 'test')} can run again.",
                    command=f"integrate defer --undo {op.label}",
                )

    def blocks(self, view: View) -> Iterator[Block]:
        yield Bullets([_described(op) for op in view.take(self.deferred, Priority.WORK, "deferred op")])
        done = [
            phrase("{} has what it lacked. {}", code(op.label), _skips_to_go(op))
            for op in view.take(self.done, Priority.DONE, "deferred op")
        ]
        yield Section("No longer deferred", [Bullets(done)])
        earlier = [op.sentence() for op in view.take(self.earlier, Priority.DONE, "earlier deferral")]
        yield Section("Deferred before, and still open", [Bullets(earlier)], len(self.earlier))


def _described(op: Deferred) -> str:
    where = phrase("{} on {}", code(op.label), series(op.providers)) if op.providers else code(op.label)
    parts: list[str] = [phrase(f"{{}}, {_kind(op)}: {{}}", where, op.why)]
    if op.also_stops:
        stopped = names(op.also_stops, 8)
        parts.append(phrase("Models with {} no longer load, since their function bodies need it.", stopped))
    if op.skipped:
        parts.append(f"{counted(len(op.skipped), 'node test')} skipped. {_skips_to_go(op)}".strip())
    return lines(parts)


def _kind(op: Deferred) -> str:
    if op.regression:
        return "**a regression**"
    if op.providers:
        return "kernel work"
    return "optimizer lists" if op.optimizers else "missing types"


def _skips_to_go(op: Deferred) -> str:
    if not op.needless_skips:
        return ""
    if op.needless_skips == op.skipped:
        return f"Its {counted(len(op.skipped), 'skip')} can go."
    return f"{len(op.needless_skips):,} of its skips can go. The other tests still lack a kernel."
