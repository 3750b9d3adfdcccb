"""Kernels that were re-registered, and those left to a person."""

from collections.abc import Iterator

from orchestrator.kernels.model import Manual, Registered
from orchestrator.report.markdown import code, excerpt, folded, names, prose, table
from orchestrator.report.page import Page
from orchestrator.words import counted


def render(page: Page) -> Iterator[str]:
    kernels = page.report.kernels
    if kernels is None or not (kernels.manual or kernels.registered):
        return
    yield "### Kernels"
    if manual := page.work(kernels.manual, "manual kernel edit"):
        yield "These could not be re-registered safely, and were not edited:"
        yield table(("Op", "Provider", "Why", "Where"), map(_manual, manual))
    to_review = [it for it in kernels.registered if it.review or it.notes]
    others = [it for it in kernels.registered if not (it.review or it.notes)]
    shown = [*page.work(to_review, "kernel review"), *page.settled(others, "re-registered kernel")]
    yield folded(
        f"{counted(len(kernels.registered), 'kernel')} re-registered with the types they had"
        + (f", {len(to_review):,} of them to review" if to_review else ""),
        table(("Op", "Provider", "Types to add", "To review"), map(_registered, shown)),
        *_changed_descriptions(page, to_review),
    )


def _manual(kernel: Manual) -> list[str]:
    return [code(kernel.label), prose(kernel.provider), prose(kernel.reason, 300), code(kernel.location)]


def _registered(kernel: Registered) -> list[str]:
    notes = " ".join([*(["Its description changed too."] if kernel.review else []), *kernel.notes])
    return [code(kernel.label), prose(kernel.provider), names(kernel.types_to_add, 8), prose(notes, 300)]


def _changed_descriptions(page: Page, kernels: list[Registered]) -> Iterator[str]:
    changes = {it.label: it.description_change for it in kernels if it.description_change}
    for label in page.settled(list(changes), "changed description"):
        yield f"The description of {code(label)}:"
        yield excerpt(changes[label], page.detail.lines, "diff")
