"""A checkout together with its playbook, its config and the onnx that it reads."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from orchestrator.branch import BranchState, IntegrationBranch, release_of
from orchestrator.branch.commits import PinMove
from orchestrator.branch.state import DuePins, pin_at
from orchestrator.branch.tips import default_branch
from orchestrator.config import Config, find_config, load_config
from orchestrator.errors import UsageError
from orchestrator.git import Repository, Snapshot
from orchestrator.git.remote import Remote
from orchestrator.locks import holding
from orchestrator.playbook import Playbook, built_in_playbooks, load_playbook, recognise
from orchestrator.playbook.model import Rules
from orchestrator.registry import modules
from orchestrator.settings import read_toml
from orchestrator.upstream.refs import OnnxCommit, describe, resolve
from orchestrator.upstream.source import ONNX_URL, Upstream


@dataclass(frozen=True)
class Project:
    repository: Repository
    playbook: Playbook
    config: Config
    config_path: Path | None = None
    upstream_location: str | None = None
    """As given with --upstream, and absolute if it is a path. Likewise `playbook_location`."""
    playbook_location: str | None = None

    @cached_property
    def upstream(self) -> Upstream:
        return Upstream(self.upstream_location or self._submodule_url())

    @cached_property
    def last_results(self) -> dict[object, tuple[object, Any]]:
        """Inputs and result of each slow function, for `Context.once`."""
        return {}

    @property
    def state_folder(self) -> Path:
        return state_folder_of(self.repository)

    @property
    def base_branch(self) -> str | None:
        return self.config.base or default_branch(self.repository, self.config.remote)

    @cached_property
    def remote(self) -> Remote:
        return Remote(self.repository, self.config.remote)

    @cached_property
    def base_remote(self) -> str | None:
        """Where the base branch lives. None if `remote` is a fork, and none leads to the original."""
        own, github = self.remote, self.config.github
        if not github or (own.hosted_name or github.repository).casefold() == github.repository.casefold():
            return own.name
        remotes = (Remote(self.repository, name) for name in self.repository.remotes())
        return next((remote.name for remote in remotes if remote.fetches_from(github.repository)), None)

    def table_or_built_in(self, name: str, rules: type[Rules]) -> Rules:
        """A whole copy of a built-in playbook from before it had this table gets the built-in one's."""
        playbook, location = self.playbook, self.playbook_location
        is_a_copy = location and Path(location).is_file() and playbook.name in built_in_playbooks()
        if is_a_copy and not {name, "extends"} & read_toml(Path(str(location))).keys():
            playbook = load_playbook(playbook.name)
        return playbook.table(rules)

    def with_config(self, given: Path | None) -> "Project":
        path = find_config(self.repository.path, given)
        return replace(self, config=load_config(path), config_path=path and path.resolve())

    def branch(self, release: str) -> IntegrationBranch:
        config = self.config
        return IntegrationBranch(
            self.repository, release, config.remote, config.base, self.playbook.sign_off, self.base_remote
        )

    def current_integration(self) -> IntegrationBranch | None:
        release = release_of(self.repository.current_branch())
        return self.branch(release) if release else None

    def state_of(self, branch: IntegrationBranch, tip: Snapshot | str | None = None) -> BranchState:
        """At `tip`, or at what the branch's next commit would build on."""
        if isinstance(tip, str):
            tip = Snapshot(self.repository, tip)
        tip = tip or branch.start()
        return BranchState(branch, tip, self.playbook.submodule, lambda: self.upstream, self._due_pins)

    @cached_property
    def _known_due_pins(self) -> dict[tuple[PinMove | None, str], DuePins]:
        return {}

    def _due_pins(self, move: PinMove | None, commit: str) -> DuePins:
        """Only the steps know the pins and caps, so those with an `on_the_base.py` are asked."""
        if (move, commit) not in self._known_due_pins:
            answers = [module.due_pins(self, move, commit) for module in modules("on_the_base").values()]
            self._known_due_pins[move, commit] = DuePins(
                frozenset(path for answer in answers for path in answer.files),
                any(answer.has_one_followed for answer in answers),
            )
        return self._known_due_pins[move, commit]

    def pinned_commit(self, commit: str = "HEAD") -> str:
        """The onnx commit that the submodule names at a commit of the project."""
        return pin_at(self.repository, self.playbook.submodule, commit)

    def onnx_at(self, ref: str | None) -> OnnxCommit:
        """What an optional REF means: the pinned commit, if it is left out."""
        return describe(self.upstream, self.pinned_commit()) if ref is None else resolve(self.upstream, ref)

    def onnx_before(self, ref: str | None = None) -> OnnxCommit:
        """What `--from` means: the commit pinned before the current integration, if it is left out."""
        if ref is not None:
            return resolve(self.upstream, ref)
        return describe(self.upstream, self.pinned_commit(self.fork_point()))

    def fork_point(self) -> str:
        """The project's commit that the work on the current branch started from."""
        head = self.repository.head()
        if branch := self.current_integration():
            return self.state_of(branch, head).fork.commit
        base = self.base_branch
        if base is None or base == self.repository.current_branch():
            return head
        return self.repository.merge_base(head, f"refs/remotes/{self.config.remote}/{base}") or head

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out of this clone, so refs and settings are read once for all questions."""
        with holding(self.state_folder / "lock"), self.repository.steady():
            self.repository.forget_settings()
            yield

    def _submodule_url(self) -> str:
        listing = self.repository.attempt("config", "-z", "--blob", "HEAD:.gitmodules", "--list").text
        settings = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
        for key, value in settings.items():
            if key.endswith(".path") and value == self.playbook.submodule:
                url_key = key.removesuffix("path") + "url"
                url = self.repository.setting(url_key) or settings.get(url_key, ONNX_URL)
                return self._beside_the_remote(url) if url.startswith(("./", "../")) else url
        return ONNX_URL

    def _beside_the_remote(self, relative_url: str) -> str:
        remote = (
            self.repository.setting(f"remote.{self.config.remote}.url") or self.repository.path.as_posix()
        )
        if "://" in remote:
            return urljoin(f"{remote.rstrip('/')}/", relative_url)
        return posixpath.normpath(posixpath.join(remote.replace("\\", "/"), relative_url))


def state_folder_of(repository: Repository) -> Path:
    return repository.common_folder / "integrate"


def open_checkout(
    repo: Repository | Path | None = None, playbook: str | None = None, upstream: str | None = None
) -> Project:
    """A project whose config is not read."""
    repository = repo if isinstance(repo, Repository) else Repository.containing(repo or Path.cwd())
    rules = load_playbook(playbook) if playbook else recognise(Snapshot(repository, repository.head()))
    return Project(repository, rules, Config(), None, anchored(upstream), anchored(playbook))


def open_project(
    repo: Repository | Path | None = None,
    playbook: str | None = None,
    upstream: str | None = None,
    config: Path | None = None,
) -> Project:
    project = open_checkout(repo, playbook, upstream)
    project.pinned_commit()
    return project.with_config(config)


def find_project(
    repo: Path | None = None, playbook: str | None = None, upstream: str | None = None
) -> Project | None:
    """For a command that needs no checkout: the project that the user named or stands in, if any."""
    try:
        return open_checkout(repo, playbook, upstream)
    except UsageError:
        if repo:
            raise
        if playbook:
            load_playbook(playbook)  # a mistake in it is an error wherever the user stands
        return None


def anchored(location: str | None) -> str | None:
    """Keeps a relative path valid for a later command in another folder."""
    if (
        location
        and "://" not in location
        and location not in built_in_playbooks()
        and Path(location).exists()
    ):
        return str(Path(location).resolve())
    return location
