"""Checks that the kernels which a branch has edited still link, whoever wrote the edits."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from orchestrator.cache import Results
from orchestrator.cpp.registrations import KernelFile, Listing
from orchestrator.cpp.workspace import Workspace
from orchestrator.git import Snapshot, glob_matches
from orchestrator.playbook import Playbook
from orchestrator.playbook.kernels import KernelProvider
from orchestrator.runtime.build import Build, OpCode
from orchestrator.runtime.linking import Fault, LinkProblem, link_problems
from orchestrator.values import Location, Value

_Op = tuple[str, str]
"""The constant that names its domain, and its name."""


class EditProblem(Value):
    location: Location
    message: str
    is_certain: bool
    """False if the branch may define the kernel with a macro that the tool cannot read."""

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


class Edits(Value):
    providers: tuple[str, ...] = ()
    """Those whose files the branch changed."""
    problems: tuple[EditProblem, ...] = ()
    """Only those that the base does not have too."""


_PROBLEMS = Results("kernel-edits", list[EditProblem])


def check_edits(playbook: Playbook, base: Snapshot, tip: Snapshot) -> Edits:
    if not playbook.kernels.providers or (base.commit == tip.commit and not tip.changes):
        return Edits()
    old_ids, new_ids = base.object_ids(), tip.object_ids()
    changed = sorted({path for path, _ in old_ids.items() ^ new_ids.items()})
    providers, problems = [], list[EditProblem]()
    for name, provider in (*playbook.kernels.providers.items(), *_other_providers(playbook, tip, changed)):
        if paths := [path for path in changed if glob_matches(path, _sources(provider))]:
            providers.append(name)
            inputs = (repr(provider), base.commit, [(path, new_ids.get(path)) for path in paths])
            problems += _cached(inputs, provider, base, tip, paths)
    return Edits(providers=tuple(dict.fromkeys(providers)), problems=tuple(dict.fromkeys(problems)))


def _sources(provider: KernelProvider) -> list[str]:
    return [glob for code in (provider, *provider.borrowers) for glob in code.sources]


def _other_providers(
    playbook: Playbook, tip: Snapshot, changed: Sequence[str]
) -> Iterator[tuple[str, KernelProvider]]:
    """Those with a table and a changed file, whose kernels the tool itself never edits."""
    known = [glob for provider in playbook.kernels.providers.values() for glob in _sources(provider)]
    tables = playbook.ops.discover.tables
    roots = [table.partition("{name}")[0] for table in tables if "{name}/" in table]
    folders = {
        path.removeprefix(root).partition("/")[0]
        for root in roots
        for path in changed
        if path.startswith(root) and not glob_matches(path, known)
    }
    for folder in sorted(folders):
        files = Workspace(tip).read_cpp([table.replace("{name}", folder) for table in tables], ())
        sources = tuple(f"{root}{folder}/**" for root in roots)
        for constant in sorted({listing.provider for file in files.values() for listing in file.listings}):
            yield folder.casefold(), KernelProvider(constant=constant, sources=sources)


def _cached(
    inputs: object, provider: KernelProvider, base: Snapshot, tip: Snapshot, paths: Sequence[str]
) -> Sequence[EditProblem]:
    return _PROBLEMS.value(
        inputs, lambda: list(_new_problems(provider, Workspace(base), Workspace(tip), paths))
    )


def _new_problems(
    provider: KernelProvider, base: Workspace, tip: Workspace, paths: Sequence[str]
) -> Iterator[EditProblem]:
    before, after = base.read_cpp(paths, ()), tip.read_cpp(paths, ())
    old, new = _mentions(before), _mentions(after)
    ops = sorted({op for op, _ in (old - new) + (new - old)})
    problems = list(_problems(provider, tip, ops))
    known = {problem.identity for problem in _problems(provider, base, ops)} if problems else set()
    for problem in problems:
        if problem.identity not in known:
            may_be_unread = problem.fault is Fault.NOT_DEFINED and _has_unread_call(
                problem.symbols[0].name, before, after
            )
            yield EditProblem(location=problem.location, message=problem.reason, is_certain=not may_be_unread)


def _mentions(files: Mapping[str, KernelFile]) -> Counter[tuple[_Op, object]]:
    mentions: Counter[tuple[_Op, object]] = Counter()
    for file in files.values():
        for mention in (*file.listings, *file.definitions) if file.may_register else ():
            kind = mention.kind if isinstance(mention, Listing) else "definition"
            op = (mention.symbol.domain, mention.symbol.name)
            mentions[op, (file.path, kind, mention.provider, mention.symbol, mention.guards)] += 1
    return mentions


def _problems(provider: KernelProvider, workspace: Workspace, ops: Sequence[_Op]) -> Iterator[LinkProblem]:
    if not ops:
        return
    domains = {domain: domain for domain, _ in ops}
    own, *borrowers = (Build(workspace, code, domains) for code in (provider, *provider.borrowers))
    for op in ops:
        code = own.code_of(own.files, *op)
        yield from link_problems(code)
        for borrower in borrowers:
            theirs = borrower.code_of(borrower.files, *op)
            defined = {definition.symbol for definition in theirs.definitions}
            borrowed = [definition for definition in code.definitions if definition.symbol not in defined]
            yield from link_problems(OpCode(theirs.listings, [*theirs.definitions, *borrowed]))


def _has_unread_call(op: str, before: Mapping[str, KernelFile], after: Mapping[str, KernelFile]) -> bool:
    """Whether a new call of some macro names the op, in a file where the tool sees no kernel of it."""
    call = re.compile(rf"^[A-Z][A-Z\d_]+\([^()]*\b{re.escape(op)}\b[^()]*", re.MULTILINE)
    for path, file in after.items():
        earlier = set(call.findall(before[path].text)) if path in before else set()
        is_read = any(mention.symbol.name == op for mention in (*file.listings, *file.definitions))
        if not is_read and set(call.findall(file.text)) - earlier:
            return True
    return False
