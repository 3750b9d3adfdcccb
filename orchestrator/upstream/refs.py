"""Turns what a user typed as REF into an onnx commit, version and release."""

import re
from collections.abc import Iterable

from packaging.version import InvalidVersion, Version

from orchestrator.errors import UsageError, nearest
from orchestrator.files import Document
from orchestrator.git import Repository, Snapshot
from orchestrator.upstream.source import Upstream
from orchestrator.values import Value

_RELEASE_REF = re.compile(r"(rel-|v)?(\d{1,6}\.\d{1,6}(?:\.\d{1,6})?)", re.IGNORECASE)
_PULL_REF = re.compile(r"(?:refs/)?pull[/-](\d+)(?:/head)?")
_HASH = re.compile(r"[0-9a-fA-F]{7,40}")


class OnnxCommit(Value):
    commit: str
    version: str
    """Such as `1.18.0` or `1.18.0rc1`."""
    tag: str | None = None
    """The release tag that the commit carries, such as `v1.18.0`."""

    @property
    def final_version(self) -> str:
        """The version without its rc suffix."""
        return Version(self.version).base_version

    @property
    def is_candidate(self) -> bool:
        return Version(self.version).is_prerelease

    @property
    def label(self) -> str:
        return f"{self.version} ({self.commit[:10]})"

    @property
    def bare(self) -> "OnnxCommit":
        """Without what a `Target` adds, so that a value equals itself after it is saved and read."""
        return OnnxCommit(commit=self.commit, version=self.version, tag=self.tag)


class Target(OnnxCommit):
    ref: str
    release: str
    """Names the integration: `1.12.0` for all refs of that release, else `pull-3855` or the branch's name."""


def describe(upstream: Upstream, commit: str) -> OnnxCommit:
    """The version of a commit, fetched if need be."""
    commit = upstream.snapshot(commit).commit
    repository = upstream.repository
    tags = repository.read("tag", "--points-at", commit, "--list", "v*", about=[commit]).split()
    if releases := [tag for tag in tags if _RELEASE_REF.fullmatch(tag)]:
        tag = max(releases, key=Version)
        return OnnxCommit(commit=commit, version=tag.removeprefix("v"), tag=tag)
    number = Document.decode(Snapshot(repository, commit).read("VERSION_NUMBER") or b"").text
    try:
        return OnnxCommit(commit=commit, version=str(Version(number)))
    except InvalidVersion:
        raise UsageError(
            f"{commit[:10]} in {upstream.location} has no VERSION_NUMBER that names an onnx version.",
            "Check that --upstream is a clone of onnx.",
        ) from None


def resolve(upstream: Upstream, ref: str) -> Target:
    ref = ref.strip()
    name = _short_name(ref)
    upstream.refresh()  # also for a known hash, which may have been tagged since
    if pull := _PULL_REF.fullmatch(ref):
        return _target(upstream, ref, _pull_commit(upstream, pull[1]), f"pull-{pull[1]}")
    if _HASH.fullmatch(ref) and (commit := upstream.find_commit(ref.lower())):
        return _target(upstream, ref, commit, None)
    known = _named_commits(upstream)
    for candidate in _spellings(name):
        if candidate in known:
            return _target(upstream, ref, known[candidate], release_named(candidate))
    raise UsageError(f"'{ref}' is no branch, tag or commit in {upstream.location}.", _advice(name, known))


def main_commit(upstream: Upstream) -> str | None:
    """The tip of onnx's main, also in a clone that has it only as a remote's branch."""
    known = _named_commits(upstream)
    return known.get("main") or known.get("master")


def is_downgrade(onnx: Repository, old: OnnxCommit, new: OnnxCommit) -> bool:
    if onnx.is_ancestor(old.commit, new.commit):
        return False
    if onnx.is_ancestor(new.commit, old.commit):
        return True
    before, after = Version(old.version), Version(new.version)
    if old.tag or before.is_prerelease:
        return after < before
    # onnx's main carries a release's number long before that release's candidates do.
    return Version(new.final_version) < before


def is_hash(ref: str) -> bool:
    return _HASH.fullmatch(ref.strip()) is not None


def release_named(ref: str) -> str:
    """The release that a ref's name alone implies, with no look at onnx."""
    name = _short_name(ref.strip())
    if pull := _PULL_REF.fullmatch(name):
        return f"pull-{pull[1]}"
    if release := _RELEASE_REF.fullmatch(name):
        return _three_parts(release[2])
    return re.sub(r"[^A-Za-z0-9_.]+|\.{2,}|\.lock$", "-", name.removeprefix("rel-")).strip(".-") or "branch"


def _short_name(ref: str) -> str:
    return re.sub(r"^(?:refs/heads/|refs/tags/|origin/)", "", ref)


def _three_parts(version: str) -> str:
    return version if version.count(".") == 2 else f"{version}.0"


def _spellings(name: str) -> list[str]:
    release = _RELEASE_REF.fullmatch(name)
    if release is None:
        return [name]
    prefixes = [release[1].lower()] if release[1] else ["v", "rel-"]
    return [prefix + version for prefix in prefixes for version in (release[2], _three_parts(release[2]))]


def _target(upstream: Upstream, ref: str, commit: str, release: str | None) -> Target:
    found = describe(upstream, commit)
    version = found.version
    # A patch release's branch can still carry its predecessor's VERSION_NUMBER.
    if (
        release
        and not found.tag
        and _RELEASE_REF.fullmatch(release)
        and Version(release) > Version(found.final_version)
    ):
        version = release
    return Target(
        commit=found.commit, version=version, tag=found.tag, ref=ref, release=release or found.final_version
    )


def _pull_commit(upstream: Upstream, number: str) -> str:
    ref = f"refs/pull/{number}/head"
    upstream.fetch_if_there(f"+{ref}:{ref}")
    if commit := upstream.repository.commit_of(ref):
        return commit
    advice = (
        f"Fetch it there with `git fetch origin {ref}:{ref}`." if upstream.is_local else "Check the number."
    )
    raise UsageError(f"There is no pull request {number} in {upstream.location}.", advice)


def _named_commits(upstream: Upstream) -> dict[str, str]:
    """Branches and tags by name. Of a local branch and its remote-tracking branch, the one that is ahead."""
    repository = upstream.repository
    listing = repository.run(
        "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes", "refs/tags"
    )
    known: dict[str, str] = {}
    for line in listing.splitlines():
        ref, commit = line.split(" ")
        name = re.sub(r"^refs/(?:heads|tags|remotes/[^/]+)/", "", ref)
        if name not in known or (known[name] != commit and repository.is_ancestor(known[name], commit)):
            known[name] = commit
    return known


def _advice(name: str, known: Iterable[str]) -> str:
    branches = sorted(
        (branch for branch in known if branch.startswith("rel-") and _RELEASE_REF.fullmatch(branch)),
        key=lambda branch: Version(branch.removeprefix("rel-")),
    )
    if not branches:
        return "It has no rel-* branch: check --upstream, and fetch its branches if it is a local clone."
    number = re.search(r"\d+(?:\.\d+)+", name)
    near = nearest(f"rel-{number[0]}" if number else name, branches)
    newest = f"The newest release branch is {branches[-1]}."
    return f"Did you mean {' or '.join(near)}? {newest}" if near else newest
