"""Which pins would give a pipeline another onnx than the submodule's: to build, or to take tests from."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.pins.model import Pin, Role
from orchestrator.bump.pins.moving import Decisions
from orchestrator.bump.pins.requirements import as_version
from orchestrator.bump.pins.values import disagreeing, ref_named, value_named
from orchestrator.upstream.refs import OnnxCommit


@dataclass(frozen=True)
class OtherOnnx:
    """Each is a list of files."""

    sources: tuple[str, ...]
    wheels: tuple[str, ...]


def pins_of_another_onnx(decisions: Decisions, onnx: OnnxCommit, facts: OnnxFacts) -> OtherOnnx:
    """The pins that a bump would move are left out, since they are reported as outdated."""
    not_moved = [*decisions.waiting, *decisions.held, *decisions.obstructed]
    sources = [pin for pin in not_moved if not _names_a_wheel(pin) and disagreeing(pin, onnx)]
    wheels = [pin for pin in (*not_moved, *decisions.in_step) if _names_a_wheel(pin)]
    return OtherOnnx(_files(sources), _files([pin for pin in wheels if not _has_the_tests(pin, onnx, facts)]))


def _files(pins: Sequence[Pin]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(pin.path for pin in pins))


def _names_a_wheel(pin: Pin) -> bool:
    return not pin.hashes and pin.slots[0].role in (Role.REQUIREMENT, Role.RELEASE)


def _has_the_tests(pin: Pin, onnx: OnnxCommit, facts: OnnxFacts) -> bool:
    slot = pin.slots[0]
    if ref_named(pin, slot) is not None:
        return not disagreeing(pin, onnx)
    if as_version(value_named(pin, slot)) != as_version(onnx.version):
        return False
    # An untagged version's wheel was built from one of the commits that carry that version.
    return bool(onnx.tag) or facts.tests_are_as_old_as_the_version
