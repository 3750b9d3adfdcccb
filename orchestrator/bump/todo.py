"""What a bump cannot do itself, listed only when this one calls for it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from orchestrator.branch import IntegrationBranch
from orchestrator.bump.minimums import read_minimums
from orchestrator.bump.model import TRIAL
from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.patches.series import Series
from orchestrator.bump.pins.model import Pin
from orchestrator.bump.pins.moving import Decisions, PinTarget, wait_for_a_wheel
from orchestrator.bump.pins.requirements import as_version
from orchestrator.bump.pins.values import archive_of
from orchestrator.bump.rules import PLACEHOLDER, Event, TodoRule
from orchestrator.cache import digest_of
from orchestrator.git import Snapshot, glob_matches
from orchestrator.git.merging import changed_paths
from orchestrator.steps.work import Todo
from orchestrator.upstream.cases.loading import has_other_data
from orchestrator.upstream.refs import OnnxCommit, describe
from orchestrator.upstream.schemas import DEFAULT_DOMAIN


@dataclass(frozen=True)
class TodoContext:
    """The whole integration, from the onnx before it to the one that it pins."""

    before: OnnxFacts
    after: OnnxFacts
    onnx: OnnxCommit
    files: Snapshot
    changed: Sequence[str]
    pins: Sequence[Pin]
    base_files: Snapshot
    has_new_requirements: bool
    first: OnnxFacts
    """The onnx of the integration's first bump."""

    def has_changed_all(self, globs: Sequence[str]) -> bool:
        now = self.files.read_many(self.files.glob(*globs)) if globs else {}
        before = self.base_files.read_many(now)
        return bool(now) and all(before.get(path) != content for path, content in now.items())

    def happened(self, event: Event) -> bool:
        before, after = self.before, self.after
        match event:
            case "new-opset":
                return (after.top_opset or 0) > (before.top_opset or 0)
            case "unreleased-opset":
                return after.top_opset_is_unreleased
            case "proto-changed":
                return after.proto_tokens != before.proto_tokens
            case "test-data-changed":
                return self._has_other_test_data
            case "node-tests-removed":
                return before.stores_node_tests and not after.stores_node_tests
            case "untagged":
                return self.onnx.tag is None
            case "new-requirements":
                return self.has_new_requirements

    def subject_of(self, rule: TodoRule, onnx: OnnxFacts) -> str:
        """A digest of the parts of onnx that call for the to-do. Empty if it names none.

        Ticks in issues hold it, so the same onnx must give the same digest in later releases.
        """
        parts = [part for event in rule.when if (part := _part_behind(event, onnx)) is not None]
        if rule.if_ops_updated_in:
            parts.append(replace(self, after=onnx).updated_ops(rule.if_ops_updated_in))
        if rule.if_onnx_changed:
            files = onnx.upstream.snapshot(onnx.commit)
            ids = files.object_ids()
            parts.append([(path, ids[path]) for path in sorted(files.glob(*rule.if_onnx_changed))])
        return digest_of(parts)[:10] if parts else ""

    @cached_property
    def _has_other_test_data(self) -> bool:
        upstream = self.after.upstream
        return has_other_data(upstream, describe(upstream, self.before.commit), self.onnx)

    @cached_property
    def changed_in_onnx(self) -> set[str]:
        return changed_paths(self.after.upstream.repository, self.before.commit, self.after.commit)

    def updated_ops(self, globs: Sequence[str]) -> list[str]:
        """Of the ops whose names these files quote, the versions that are new."""
        texts = self.files.read_many(self.files.glob(*globs)).values()
        names = {name.decode() for text in texts for name in re.findall(rb"[\"'](\w+)[\"']", text)}
        if not names or not self.happened("new-opset"):
            return []
        if self.after.schemas is None:
            return ["any new versions of its ops"]
        return [
            f"{schema.name}-{schema.version}"
            for schema in self.after.schemas
            if schema.domain == DEFAULT_DOMAIN
            and schema.name in names
            and schema.version > (self.before.top_opset or 0)
        ]


def _part_behind(event: Event, onnx: OnnxFacts) -> object:
    match event:
        case "new-opset" | "unreleased-opset":
            return onnx.top_opset
        case "proto-changed":
            return onnx.proto_tokens
        case "test-data-changed" | "node-tests-removed":
            return onnx.data_version
        case "new-requirements":
            minimums = read_minimums(onnx.upstream.snapshot(onnx.commit))
            groups = (minimums.tools, minimums.packages or {}, minimums.build_packages or {})
            return sorted(f"{name} {version}" for group in groups for name, version in group.items())
        case "untagged":
            return None


def data_todos(rules: dict[str, TodoRule], todos: Sequence[Todo], onnx: OnnxCommit) -> dict[str, bool]:
    """Those about onnx's test data, by id. True if only a copy on the build machines is concerned."""
    ids = {todo.id for todo in todos}
    return {
        _id_of(name, rule, onnx): "node-tests-removed" not in rule.when
        for name, rule in rules.items()
        if {"test-data-changed", "node-tests-removed"} & {*rule.when} and _id_of(name, rule, onnx) in ids
    }


def _id_of(name: str, rule: TodoRule, onnx: OnnxCommit) -> str:
    return f"{name}-{onnx.tag or onnx.commit[:10]}" if rule.each_commit else name


def playbook_steps(rules: dict[str, TodoRule], case: TodoContext) -> Iterator[Todo]:
    if case.before.commit == case.after.commit and not case.changed:
        return
    for name, rule in rules.items():
        if _is_called_for(rule, case):
            values = _placeholders(rule, case)
            subject = "" if rule.each_commit else case.subject_of(rule, case.after)
            has_moved = bool(subject) and case.first.commit != case.after.commit
            yield Todo(
                id=_id_of(name, rule, case.onnx),
                holds_for=subject,
                is_renewed=has_moved and subject != case.subject_of(rule, case.first),
                title=_filled(rule.title, values),
                detail=rule.detail and _filled(rule.detail, values),
                command=rule.command and _filled(rule.command, values),
                done=case.has_changed_all(rule.done_if_changed),
            )


def _is_called_for(rule: TodoRule, case: TodoContext) -> bool:
    return (
        (not rule.if_exists or bool(case.files.glob(*rule.if_exists)))
        and (not rule.if_changed or _any_matches(case.changed, rule.if_changed))
        and all(map(case.happened, rule.when))
        and (not rule.if_onnx_changed or _any_matches(case.changed_in_onnx, rule.if_onnx_changed))
        and (not rule.if_ops_updated_in or bool(case.updated_ops(rule.if_ops_updated_in)))
    )


def _any_matches(paths: Iterable[str], globs: Sequence[str]) -> bool:
    return any(glob_matches(path, globs) for path in paths)


def _placeholders(rule: TodoRule, case: TodoContext) -> dict[str, str]:
    onnx = case.onnx
    values = {
        "version": onnx.version,
        "commit": onnx.commit,
        "ref": onnx.tag or onnx.commit,
        "opset": str(case.after.top_opset or ""),
        "ops": ", ".join(case.updated_ops(rule.if_ops_updated_in)),
        "files": ", ".join(case.files.glob(*rule.if_exists)),
    }
    for pin in case.pins:
        if slot := next((slot for slot in pin.slots if slot.hash_of == ("tar.gz", "sha512")), None):
            url = f"{pin.repository_url}/archive/{archive_of(pin, slot, onnx).name}"
            values |= {"tar_url": url, "tar_sha512": slot.text}
    return values


def _filled(template: str, values: dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values.get(found[1]) or found[1].upper(), template)


def pin_steps(decisions: Decisions, branch: IntegrationBranch, pin_target: PinTarget) -> Iterator[Todo]:
    onnx = pin_target.onnx
    if decisions.waiting:
        places = _places(decisions.waiting)
        detail = f"These wait for a tag: {places}."
        if wait_for_a_wheel(decisions.waiting, pin_target):
            detail = (
                f"The bump found no wheel of onnx {onnx.version}, so these stay: {places}. "
                "Once it is published, another bump pins it."
            )
        # A patch release's branch can still carry its predecessor's version.
        release = branch.release if as_version(branch.release) else onnx.final_version
        yield Todo(
            id="pins-await-release",
            title=f"Move the onnx== pins once onnx {release} is released",
            detail=detail,
            command=f"integrate bump v{release}",
            waits=True,
        )
    if decisions.held:
        yield Todo(
            id="pins-set-by-hand",
            holds_for=digest_of((onnx.version, sorted(pin.identity for pin in decisions.held)))[:10],
            title="Review the pins that were set by hand on the branch",
            detail=f"They differ from onnx {onnx.version}, and stay: {_places(decisions.held)}.",
            command="integrate check",
        )
    for pin in decisions.obstructed:
        yield Todo(
            id=f"move-pin-{pin.path}",
            holds_for=onnx.version,
            title=f"Move the pin in {pin.path} to onnx {onnx.version}",
            detail=f"It stays because {pin.obstacle}.",
        )


def _places(pins: Iterable[Pin]) -> str:
    return ", ".join(f"{pin.path}:{pin.line}" for pin in pins)


def trial_steps(branch: IntegrationBranch) -> Iterator[Todo]:
    if branch.is_trial:
        yield Todo(
            id=TRIAL,
            title=f"Do not merge while onnx is pinned at {branch.release}",
            detail="That is no release branch of onnx, and its commit can vanish.",
            waits=True,
        )


def empty_patch_steps(all_series: Iterable[Series], changed: Sequence[str]) -> Iterator[Todo]:
    for patch in (patch for series in all_series for patch in series):
        if not patch.content and patch.path in changed:
            yield Todo(
                id=f"remove-{patch.path}",
                title=f"Remove {patch.path} and the step that applies it",
                detail="All of it is in onnx now, so it is empty.",
            )
