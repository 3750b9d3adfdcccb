"""Kernels that were re-registered, and those left to a person."""

from collections.abc import Iterator

from orchestrator.kernels.model import Manual, Registered
from orchestrator.report.markdown import code, count, folded, names, prose, table
from orchestrator.report.page import Page
from orchestrator.upstream.operators import op_label


def render(page: Page) -> Iterator[str]:
    kernels = page.report.kernels
    if kernels is None or not (kernels.manual or kernels.registered):
        return
    yield "### Kernels"
    if manual := page.take(kernels.manual, page.detail.ops, "manual kernel edit"):
        yield "These could not be re-registered safely, and were not edited:"
        rows = (
            [_label(it), prose(it.provider.upper()), prose(it.reason, 300), code(it.location)]
            for it in manual
        )
        yield table(("Op", "Provider", "Why", "Where"), rows)
    registered = sorted(kernels.registered, key=lambda it: not (it.review or it.notes))
    to_review = sum(bool(it.review or it.notes) for it in registered)
    yield folded(
        f"{count(len(registered), 'kernel')} re-registered with the types they had"
        + (f", {to_review:,} of them to review" if to_review else ""),
        table(
            ("Op", "Provider", "Types to add", "To review"),
            map(_row, page.take(registered, page.detail.ops, "re-registered kernel")),
        ),
    )


def _label(kernel: Manual | Registered) -> str:
    return code(op_label(kernel.domain, kernel.name, kernel.version))


def _row(kernel: Registered) -> list[str]:
    notes = [*(["Its description changed too."] if kernel.review else []), *kernel.notes]
    return [
        _label(kernel),
        prose(kernel.provider.upper()),
        names(kernel.types_to_add, 8),
        prose(" ".join(notes), 300),
    ]
