"""Tells an integration that the base has had from a submodule that someone only moved there."""

from orchestrator.branch.commits import PinMove
from orchestrator.branch.state import DuePins
from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.pins.finders import find_pins
from orchestrator.bump.pins.moving import Decisions, PinTarget, decide
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.upstream.refs import describe


def due_pins(project: Project, move: PinMove | None, commit: str) -> DuePins:
    """Without the move, a pin counts as having followed if it is in step at `commit`."""
    if move is None:
        now = _decisions(project, commit, project.pinned_commit(commit), earlier=[])
        is_one_in_step = any(not pin.is_cap for pin in now.in_step)
        return DuePins(frozenset(pin.path for pin in now.moves if not pin.is_cap), is_one_in_step)
    if project.upstream.find_commit(move.old) is None:
        return DuePins()
    before = _decisions(project, f"{move.commit}^", move.new, earlier=[move.old])
    after = find_pins(Snapshot(project.repository, commit), project.playbook).pins
    paths, identities = {pin.path for pin in after}, {pin.identity for pin in after}
    due = [pin for pin in before.moves if pin.path in paths]
    return DuePins(frozenset(pin.path for pin in due), any(pin.identity not in identities for pin in due))


def _decisions(project: Project, commit: str, onnx_commit: str, *, earlier: list[str]) -> Decisions:
    """What a bump to that onnx would do with the pins at `commit`."""
    upstream = project.upstream
    target = PinTarget(
        describe(upstream, onnx_commit),
        untagged="keep",
        top_opset=OnnxFacts(upstream, onnx_commit).top_opset,
        raises_caps=True,
        earlier=[describe(upstream, pinned) for pinned in earlier],
        held=(),
    )
    return decide(find_pins(Snapshot(project.repository, commit), project.playbook).pins, target)
