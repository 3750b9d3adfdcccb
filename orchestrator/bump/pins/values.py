"""What a pin names now, and what it should read for a given onnx. Pure."""

import re

from packaging.version import Version

from orchestrator.bump.pins import requirements
from orchestrator.bump.pins.model import Pin, Role, Slot
from orchestrator.bump.rules import Untagged
from orchestrator.upstream.archives import Archive
from orchestrator.upstream.refs import OnnxCommit

_VCPKG_VARIABLE = "${VERSION}"
_REF_ROLES = (Role.COMMIT, Role.REF, Role.ARCHIVE_REF, Role.VCPKG_REF)


def ref_named(pin: Pin, slot: Slot) -> str | None:
    """The tag, commit or branch that a slot names. None if it names a version."""
    if slot.role is Role.REQUIREMENT:
        return requirements.named_by(slot) if requirements.is_from_git(slot) else None
    if slot.role not in _REF_ROLES:
        return None
    ref = slot.text.strip('"').removeprefix("refs/tags/")
    version = pin.slot(Role.VCPKG_VERSION)
    return ref.replace(_VCPKG_VARIABLE, version.text) if version else ref


def value_named(pin: Pin, slot: Slot) -> str:
    if ref := ref_named(pin, slot):
        return ref
    return requirements.named_by(slot) if slot.role is Role.REQUIREMENT else slot.text


def disagreeing(pin: Pin, onnx: OnnxCommit) -> list[Slot]:
    """The values that name another onnx. Hashes and caps are judged elsewhere."""
    judged = (slot for slot in pin.slots if slot.role not in (Role.HASH, Role.PORT_VERSION, Role.OPSET))
    return [slot for slot in judged if not _agrees(pin, slot, onnx)]


def _agrees(pin: Pin, slot: Slot, onnx: OnnxCommit) -> bool:
    if (ref := ref_named(pin, slot)) is not None:
        return ref == onnx.tag or (len(ref) >= 7 and onnx.commit.startswith(ref.lower()))
    version = requirements.as_version(value_named(pin, slot))
    if version is None:
        return False
    if slot.role is Role.VCPKG_VERSION or (not onnx.tag and slot.role is not Role.VERSION):
        # No wheel is exactly an untagged commit, so any of that release will do.
        return Version(version.base_version) == Version(onnx.final_version)
    return version == Version(onnx.version)


def wanted(pin: Pin, onnx: OnnxCommit, untagged: Untagged) -> dict[Slot, str] | None:
    """The new text of each value that changes, except hashes. None if the pin must wait for a tag."""
    if pin.hashes and not onnx.tag and not any(slot.role in _REF_ROLES for slot in pin.slots):
        return None  # an archive that is named after a version exists only for a release
    texts = {}
    for slot in pin.slots:
        text = _wanted(pin, slot, onnx, untagged)
        if text is None:
            return None
        if text != slot.text:
            texts[slot] = text
    return texts


def _wanted(pin: Pin, slot: Slot, onnx: OnnxCommit, untagged: Untagged) -> str | None:
    match slot.role:
        case Role.REQUIREMENT:
            return requirements.rewritten(slot, onnx, untagged)
        case Role.ARCHIVE_REF:
            if not onnx.tag:
                return onnx.commit
            is_short = re.match(r"v\d", slot.text)
            return onnx.tag if is_short else f"refs/tags/{onnx.tag}"
        case Role.VCPKG_REF:
            return _vcpkg_ref(pin, slot, onnx)
        case Role.PORT_VERSION:
            version = pin.slot(Role.VCPKG_VERSION)
            return slot.text if version and version.text == onnx.final_version else "0"
    plain = {
        Role.VERSION: onnx.version,
        Role.RELEASE: onnx.version if onnx.tag else None,
        Role.COMMIT: onnx.commit,
        Role.REF: onnx.tag or onnx.commit,
        Role.VCPKG_VERSION: onnx.final_version,
    }
    return plain.get(slot.role, slot.text)


def _vcpkg_ref(pin: Pin, slot: Slot, onnx: OnnxCommit) -> str:
    if onnx.tag is None:
        return slot.text if ref_named(pin, slot) == onnx.commit else onnx.commit
    if re.match(r'"?v\d', slot.text) or pin.slot(Role.VCPKG_VERSION) is None:
        return f'"{onnx.tag}"' if slot.text.startswith('"') else onnx.tag
    return slot.text if slot.text.strip('"') == f"v{_VCPKG_VARIABLE}" else f'"v{_VCPKG_VARIABLE}"'


def archive_of(pin: Pin, slot: Slot, onnx: OnnxCommit, *, as_written: bool = False) -> Archive:
    """The archive that a hash stands for, once the pin has moved to `onnx` or else `as_written`."""
    assert slot.hash_of is not None
    named = [other for other in pin.slots if other.role is not Role.HASH]
    if as_written:
        by_commit = any(ref_named(pin, other) not in (None, onnx.tag) for other in named)
    else:
        by_commit = any(other.role is Role.COMMIT for other in named)
    return Archive(pin.repository_url, *slot.hash_of, onnx.commit, None if by_commit else onnx.tag)
