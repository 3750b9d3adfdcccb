"""Do the pins and patches of a checkout agree with its submodule?"""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.patches.series import find_series, try_series
from orchestrator.bump.pins.finders import find_pins
from orchestrator.bump.pins.model import Pin, Slot
from orchestrator.bump.pins.moving import raised
from orchestrator.bump.pins.requirements import as_version
from orchestrator.bump.pins.values import archive_of, disagreeing, ref_named, value_named, wanted
from orchestrator.bump.removed.model import Removal
from orchestrator.bump.removed.search import find_removed
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.sources import Sources
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.redaction import printable
from orchestrator.steps.protocol import all_steps
from orchestrator.upstream.archives import hash_archives
from orchestrator.upstream.refs import OnnxCommit, describe
from orchestrator.values import Value

_RELEASES_BACK = 10
"""How many minor releases of onnx are searched for what it removed. That is about four years."""


class Discrepancy(Value):
    path: str
    line: int | None = None
    message: str


class CheckResult(Value):
    onnx: OnnxCommit
    problems: tuple[Discrepancy, ...]
    warnings: tuple[Discrepancy, ...]
    removed: tuple[Removal, ...] = ()
    """What an earlier onnx had, the pinned one lacks, and the project uses. Each use is also a warning."""
    pins: int
    patches: int
    """How many of each were compared."""


def check_checkout(project: Project, *, hashes: bool = True) -> CheckResult:
    """Reads the work tree, so that it can be run before a commit."""
    files = _as_it_would_be_committed(project)
    found, idle_rules = find_pins(files, project.playbook)
    pins = [pin for pin in found if not (pin.is_cap or pin.stays or pin.only_if_current)]
    onnx = _staged_onnx(project, pins)
    problems: list[Discrepancy] = []
    warnings: list[Discrepancy] = []
    for pin in pins:
        waits = wanted(pin, onnx, project.playbook.table(BumpRules).untagged) is None
        for slot in disagreeing(pin, onnx):
            message = f"names {printable(value_named(pin, slot))}, but the submodule is at {onnx.label}"
            if _names_unknown_tag(pin, slot, onnx):
                message += f", which {project.upstream.location} does not know by that tag"
            if waits:
                warnings.append(_at(slot, f"{message}, which has no release to move to yet"))
            else:
                problems.append(_at(slot, message))
    if hashes:
        problems += _wrong_hashes(project, [pin for pin in pins if not disagreeing(pin, onnx)], onnx)

    series = find_series(files, project.playbook)
    source = project.upstream.snapshot(onnx.commit)
    for patch, result in (pair for patches in series for pair in try_series(patches, source)):
        if patch.flaw or result.failed:
            message = patch.flaw or f"does not apply to onnx {onnx.label}: {', '.join(result.failed)}"
            problems.append(Discrepancy(path=patch.path, message=printable(message)))

    top_opset = OnnxFacts(project.upstream, onnx.commit).top_opset
    for slot in (slot for cap in found if cap.is_cap for slot in raised(cap, top_opset)):
        warnings.append(_at(slot, f"caps the opset at {slot.text}, but onnx has {top_opset}"))
    for name, path in idle_rules.items():
        warnings.append(Discrepancy(path=path, message=f"holds nothing that the playbook's {name} finds"))
    removed, removal_warnings = _check_removed(project, files, onnx)
    warnings += removal_warnings
    for step in all_steps().values():
        for place, text in step.problems(project, files):
            problems.append(Discrepancy(path=place.path, line=place.line, message=printable(text)))
        warnings += [Discrepancy(path=path, message=text) for path, text in step.check(project, files, onnx)]
    return CheckResult(
        onnx=onnx,
        problems=tuple(problems),
        warnings=tuple(warnings),
        removed=removed,
        pins=len(pins),
        patches=sum(map(len, series)),
    )


def _check_removed(
    project: Project, files: Snapshot, onnx: OnnxCommit
) -> tuple[tuple[Removal, ...], list[Discrepancy]]:
    playbook = project.playbook
    sources = Sources(files, playbook.table(BumpRules).removed.exclude)
    try:
        olds = _earlier_onnx(project, onnx)
        removed = find_removed(sources, playbook.submodule, olds, project.upstream.snapshot(onnx.commit))
    except UsageError as error:
        message = f"could not be checked for what it removed. {error}"
        return (), [Discrepancy(path=playbook.submodule, message=message)]
    return removed, [
        Discrepancy(path=use.path, line=use.line, message=f"uses {removal.label}, which was {removal.fate}")
        for removal in removed
        for use in removal.uses
    ]


def _earlier_onnx(project: Project, onnx: OnnxCommit) -> list[Snapshot]:
    """The pins before this work, then past releases: a use can be years stale, and CI has no history."""
    upstream, submodule = project.upstream, project.playbook.submodule
    pins = [
        Snapshot(project.repository, commit).gitlink(submodule)
        for commit in (project.repository.head(), project.fork_point())
    ]
    releases = {
        version: tag
        for tag in upstream.repository.run("tag", "--list", "v*.0").split()
        if (version := as_version(tag))
    }
    earlier = sorted((version for version in releases if version < Version(onnx.version)), reverse=True)
    revisions = [*filter(None, pins), *(releases[version] for version in earlier[:_RELEASES_BACK])]
    return [upstream.snapshot(commit) for commit in map(upstream.repository.commit_of, revisions) if commit]


def _at(slot: Slot, message: str) -> Discrepancy:
    return Discrepancy(path=slot.source.path, line=slot.line, message=message)


def _staged_onnx(project: Project, pins: Sequence[Pin]) -> OnnxCommit:
    path = project.playbook.submodule
    staged = project.repository.attempt("rev-parse", "--quiet", "--verify", f":0:{path}").text
    onnx = describe(project.upstream, staged or project.pinned_commit())
    if any(_names_unknown_tag(pin, slot, onnx) for pin in pins for slot in pin.slots):
        project.upstream.refresh()  # the cached clone may be older than the tag
        return describe(project.upstream, onnx.commit)
    return onnx


def _names_unknown_tag(pin: Pin, slot: Slot, onnx: OnnxCommit) -> bool:
    return onnx.tag is None and ref_named(pin, slot) == f"v{onnx.version}"


def _as_it_would_be_committed(project: Project) -> Snapshot:
    """An edited patch has CRLF on Windows, which git takes out again."""
    files = Snapshot.of_work_tree(project.repository)
    committed = Snapshot(project.repository, files.commit).read_many(files.changes)
    return files.with_changes(
        {
            path: content.replace(b"\r\n", b"\n")
            for path, content in files.changes.items()
            if content and b"\r\n" not in committed.get(path, b"")
        }
    )


def _wrong_hashes(project: Project, pins: Sequence[Pin], onnx: OnnxCommit) -> Iterator[Discrepancy]:
    archives = {slot: archive_of(pin, slot, onnx, as_written=True) for pin in pins for slot in pin.hashes}
    digests = hash_archives(project.upstream, archives.values())
    for slot, archive in archives.items():
        if slot.text.lower() != digests[archive]:
            right = f"the {archive.algorithm.upper()} of {archive.name} is {digests[archive]}"
            yield _at(slot, f"has the wrong hash: {right}")
