"""Tells an integration that the base has had from a submodule that someone only moved there."""

from orchestrator.branch.commits import PinMove
from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.pins.finders import find_pins
from orchestrator.bump.pins.moving import PinTarget, decide
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.upstream.refs import describe


def has_followed(project: Project, move: PinMove, commit: str) -> bool | None:
    """Whether a pin or cap that had to follow the move has changed by `commit`. None if none had to."""
    upstream, playbook = project.upstream, project.playbook
    if upstream.find_commit(move.old) is None:
        return None
    target = PinTarget(
        describe(upstream, move.new),
        untagged="keep",
        top_opset=OnnxFacts(upstream, move.new).top_opset,
        raises_caps=True,
        earlier=[describe(upstream, move.old)],
        held=(),
    )
    before = find_pins(Snapshot(project.repository, f"{move.commit}^"), playbook).pins
    after = find_pins(Snapshot(project.repository, commit), playbook).pins
    paths = {pin.path for pin in after}
    due = {pin.identity for pin in decide(before, target).moves if pin.path in paths}
    if not due:
        return None
    return not due.issubset(pin.identity for pin in after)
