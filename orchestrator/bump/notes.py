"""Notes for a reviewer of the bump. Unlike to-dos, they ask for no action."""

from collections.abc import Collection, Iterator, Sequence

from orchestrator.bump.patches.model import PatchOutcome
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.pins.model import Pin
from orchestrator.bump.pins.moving import decide, raised
from orchestrator.bump.pins.values import disagreeing
from orchestrator.git import Snapshot
from orchestrator.upstream.refs import OnnxCommit


def hash_notes(source: str | None) -> Iterator[str]:
    if source == "git":
        yield "The archive hashes were computed from a local clone with git, not from a download."


def pin_notes(pinned: Pinned, onnx: OnnxCommit, files: Snapshot) -> Iterator[str]:
    """`files` are the project's files after the bump."""
    pins, idle_rules = pinned.found_in(files)
    yield from _cap_notes(pinned, onnx, pins)
    if moves := decide(pins, pinned.pin_target(onnx)).moves:
        paths = ", ".join(dict.fromkeys(pin.path for pin in moves))
        yield f"Another bump would still move the pins in {paths}."
    for name, path in idle_rules.items():
        yield f"The playbook's {name} finds nothing to move in {path}."


def _cap_notes(pinned: Pinned, onnx: OnnxCommit, pins: Sequence[Pin]) -> Iterator[str]:
    caps = [pin for pin in pins if pin.is_cap]
    if not caps:
        return
    old_top, new_top = pinned.facts(pinned.state.old).top_opset, pinned.facts(onnx).top_opset
    if new_top is None:
        yield "The opset caps stay, because onnx's top opset could not be read from onnx/defs/schema.h."
    unmoved = {cap.identity for cap in caps}
    at_the_top = {cap.path for cap in caps if cap.slots[0].text == str(new_top)}
    lagging = [
        f"{cap.path} ({cap.slots[0].text})"
        for cap in pinned.original_pins
        if cap.is_cap and raised(cap, old_top) and cap.path in at_the_top and cap.identity not in unmoved
    ]
    if lagging:
        yield (
            f"Raised, though already below the old onnx's opset {old_top}: {', '.join(lagging)}. "
            "If a cap lags on purpose, set it back in a commit of your own, which later bumps respect."
        )


def overridden_pin_notes(pinned: Pinned, onnx: OnnxCommit, moves: Collection[Pin]) -> Iterator[str]:
    """Names the pins that this bump moves although a person may have set them, as by amending a commit."""
    if pinned.state.overruled_pin:
        if onnx.commit != pinned.state.pinned.commit:
            yield f"The submodule had been set to {pinned.state.pinned.label} by hand, and moves from there."
        return
    # After a move by hand the pins lag, and nobody has set them back. So only the tool's bump counts.
    bumps = pinned.state.bumps
    if moves and bumps and bumps[-1].is_recorded and (old := pinned.state.as_seen_by(bumps[-1])):
        overdue = decide(moves, pinned.pin_target(old)).moves
        if paths := dict.fromkeys(pin.path for pin in overdue if pin.is_cap or disagreeing(pin, old)):
            yield (
                f"Out of step with the branch's onnx, and moved: {', '.join(paths)}. "
                "To hold a pin back, change it in a commit of your own, which later bumps respect."
            )


def downgrade_notes(pinned: Pinned, onnx: OnnxCommit, patches: Sequence[PatchOutcome]) -> Iterator[str]:
    """A hunk is dropped once onnx has its change. After a downgrade, that change is missing."""
    rebased = [patch.path for patch in patches if patch.path in pinned.changed_so_far]
    if rebased and not pinned.project.upstream.repository.is_ancestor(
        pinned.state.pinned.commit, onnx.commit
    ):
        yield (
            f"onnx {onnx.label} lacks commits that the branch pinned before. Hunks that were dropped for "
            f"those are not put back: compare {', '.join(rebased)} with the base branch."
        )
