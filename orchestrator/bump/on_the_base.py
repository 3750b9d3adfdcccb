"""Tells an integration that the base has had from a submodule that someone only moved there."""

from orchestrator.branch.commits import PinMove
from orchestrator.branch.state import DuePins
from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.pins.finders import find_pins
from orchestrator.bump.pins.model import Pin
from orchestrator.bump.pins.moving import PinTarget, decide
from orchestrator.bump.pins.values import disagreeing
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.upstream.refs import OnnxCommit, describe


def due_pins(project: Project, move: PinMove | None, commit: str) -> DuePins:
    """Without the move, a pin counts as having followed if it names the submodule's onnx."""
    upstream = project.upstream
    pins = _pins_at(project, commit)
    if move is None:
        onnx = describe(upstream, project.pinned_commit(commit))
        files = frozenset(pin.path for pin in _due(project, pins, onnx, earlier=[]) if not pin.is_cap)
        return DuePins(files, any(not pin.is_cap and not disagreeing(pin, onnx) for pin in pins))
    if upstream.find_commit(move.old) is None:
        return DuePins()
    old, new = describe(upstream, move.old), describe(upstream, move.new)
    paths, identities = {pin.path for pin in pins}, {pin.identity for pin in pins}
    before = [pin for pin in _pins_at(project, f"{move.commit}^") if pin.path in paths]
    due = _due(project, before, new, earlier=[old])
    return DuePins(frozenset(pin.path for pin in due), any(pin.identity not in identities for pin in due))


def _pins_at(project: Project, commit: str) -> list[Pin]:
    return find_pins(Snapshot(project.repository, commit), project.playbook).pins


def _due(project: Project, pins: list[Pin], onnx: OnnxCommit, *, earlier: list[OnnxCommit]) -> list[Pin]:
    """Those that a bump to this onnx would move."""
    top_opset = OnnxFacts(project.upstream, onnx.commit).top_opset
    target = PinTarget(onnx, untagged="keep", top_opset=top_opset, raises_caps=True, earlier=earlier, held=())
    return list(decide(pins, target).moves)
