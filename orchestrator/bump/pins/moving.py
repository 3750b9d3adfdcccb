"""Decides which pins move, and writes their new values into the files."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.bump.pins.model import Pin, Slot
from orchestrator.bump.pins.values import archive_of, disagreeing, wanted
from orchestrator.bump.rules import Untagged
from orchestrator.cpp.source import Edit, apply_edits
from orchestrator.upstream.archives import Archive, hash_archives
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import Upstream

FROZEN = "frozen: it was not in step with the submodule"
NO_NEW_OPSET = "a cap that lags, but this bump brings no new opset"


@dataclass(frozen=True)
class PinTarget:
    """Where the pins and caps are to go."""

    onnx: OnnxCommit
    untagged: Untagged
    top_opset: int | None
    raises_caps: bool
    earlier: Sequence[OnnxCommit]
    """What the integration has pinned so far."""
    held: Collection[tuple[str, ...]]
    """The identities of the pins that people set."""


@dataclass
class Decisions:
    moves: dict[Pin, dict[Slot, str]] = field(default_factory=dict)
    in_step: list[Pin] = field(default_factory=list)
    staying: dict[Pin, str] = field(default_factory=dict)
    """The pins that this bump must not move, with the reason."""
    waiting: list[Pin] = field(default_factory=list)
    """For a release tag, or for a candidate's wheel."""
    held: list[Pin] = field(default_factory=list)
    """Set to something else by a person, on the branch."""
    obstructed: list[Pin] = field(default_factory=list)

    @property
    def new_texts(self) -> dict[Slot, str]:
        """Of all values that move, except hashes."""
        return {slot: text for texts in self.moves.values() for slot, text in texts.items()}


def decide(pins: Iterable[Pin], pin_target: PinTarget) -> Decisions:
    decisions, onnx = Decisions(), pin_target.onnx
    for pin in pins:
        texts = raised(pin, pin_target.top_opset) if pin.is_cap else wanted(pin, onnx, pin_target.untagged)
        if texts == {}:
            decisions.in_step.append(pin)
        elif pin.stays:
            decisions.staying[pin] = pin.stays
        elif pin.only_if_current and all(disagreeing(pin, other) for other in (onnx, *pin_target.earlier)):
            decisions.staying[pin] = FROZEN
        elif pin.is_cap and not pin_target.raises_caps:
            decisions.staying[pin] = NO_NEW_OPSET
        elif pin.identity in pin_target.held:
            decisions.held.append(pin)
        elif texts is None:
            decisions.waiting.append(pin)
        elif pin.obstacle:
            decisions.obstructed.append(pin)
        else:
            decisions.moves[pin] = texts
    return decisions


def wait_for_a_wheel(pins: Sequence[Pin], pin_target: PinTarget) -> bool:
    """Whether any of them would move to this candidate, if its wheel were known to be published."""
    if pin_target.untagged != "published" or not pin_target.onnx.is_candidate:
        return False
    waiting = decide(pins, pin_target).waiting
    return bool(decide(waiting, replace(pin_target, untagged="rc")).moves)


def raised(cap: Pin, top_opset: int | None) -> dict[Slot, str]:
    """A cap is never lowered."""
    return {slot: str(top_opset) for slot in cap.slots if top_opset and int(slot.text) < top_opset}


@dataclass(frozen=True)
class Moved:
    pins: Sequence[Pin]
    files: Mapping[str, bytes]
    has_hashes: bool


def move_pins(
    decisions: Decisions,
    onnx: OnnxCommit,
    upstream: Upstream,
    *,
    is_new_commit: bool,
    known: Mapping[Archive, str] | None = None,
) -> Moved:
    """`known` are the hashes of archives that need no download."""
    # A tag that onnx has moved keeps its address, but not its hash.
    pins = [*decisions.moves, *(pin for pin in decisions.in_step if pin.hashes and is_new_commit)]
    hashes = _new_hashes(pins, onnx, upstream, known)
    return Moved(pins, rewrite(decisions.new_texts | hashes), bool(hashes))


def _new_hashes(
    pins: Iterable[Pin], onnx: OnnxCommit, upstream: Upstream, known: Mapping[Archive, str] | None
) -> dict[Slot, str]:
    archives = {slot: archive_of(pin, slot, onnx) for pin in pins for slot in pin.hashes}
    digests = dict(known or {})
    digests |= hash_archives(upstream, [archive for archive in archives.values() if archive not in digests])
    return {
        slot: digests[archive].upper() if slot.text.isupper() else digests[archive]
        for slot, archive in archives.items()
    }


def rewrite(texts: Mapping[Slot, str]) -> dict[str, bytes]:
    """The files that change, each in the encoding that it has."""
    files = {}
    for source in dict.fromkeys(slot.source for slot in texts):
        edits = [Edit(slot.start, slot.end, text) for slot, text in texts.items() if slot.source == source]
        if (text := apply_edits(source.text, edits)) != source.text:
            files[source.path] = source.document.encode(text)
    return files
