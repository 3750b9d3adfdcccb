"""What a running command works with: its options, its project, and the commands that it prints."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.errors import IntegrateError, UsageError
from orchestrator.shell import command_line

if TYPE_CHECKING:
    from orchestrator.blocks.view import Limits, View
    from orchestrator.git import Repository
    from orchestrator.integration.remembered import Invocation
    from orchestrator.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SharedOptions:
    """As they were typed."""

    repo: Path | None = None
    upstream: str | None = None
    playbook: str | None = None
    config: Path | None = None
    as_json: bool = False
    verbose: bool = False


class Session:
    """An option that is left out is taken from the integration that the command works on."""

    def __init__(
        self,
        given: SharedOptions,
        accepted: Collection[str],
        words: Sequence[str],
        *,
        dry_run: bool,
        everything: bool,
    ) -> None:
        self.given = given
        self.words = words
        """The command and its own arguments, without those that only say how to run it."""
        self.dry_run = dry_run
        self.everything = everything
        """No list is to be shortened."""
        self.views: list[View] = []
        self._accepted = accepted
        self._in_force = given
        self._named_release: str | None = None

    @cached_property
    def repository(self) -> "Repository":
        from orchestrator.git import Repository

        repository = Repository.containing(self.given.repo or Path.cwd())
        # A command takes the lock after each prompt or pause, and that reads the refs again.
        repository.stay_steady()
        return repository

    def project(self, ref: str | None = None) -> "Project":
        """For a command that works on the integration of `ref`, or else on that of the current branch."""
        from orchestrator.upstream.refs import is_hash, resolve

        if ref is None:
            return self._open(self.current_release())
        self._named_release = _release_named(ref)
        if not is_hash(ref):
            return self._open(self._named_release)
        # Only onnx can tell a commit's release, and it is most often that of the current branch.
        guess = self.current_release()
        project = self._open(guess)
        self._named_release = resolve(project.upstream, ref).release
        return project if self._named_release == guess else self._open(self._named_release)

    def project_to_read(self, ref: str | None = None) -> "Project":
        """For a command that only compares with `ref`, which need not be an integration's."""
        return self._open(self._release_to_read(ref))

    def options_to_read(self, ref: str | None = None) -> SharedOptions:
        """Likewise, for a command that also runs outside a checkout."""
        try:
            release = self._release_to_read(ref)
        except UsageError:
            return self.given
        return self._recall(release)

    @contextmanager
    def changing(self, ref: str | None = None, *, is_bump: bool = False) -> Iterator["Project"]:
        """For a command that commits: a clean work tree, and the clone's lock. A dry run needs neither.

        The first such command of an integration has its options remembered, and so has every bump.
        A bump takes the lock by itself, after its downloads, so that it does not hold up a watch.
        """
        from orchestrator.branch import require_clean

        project = self.project(ref)
        if self.dry_run:
            yield project
            return
        require_clean(project.repository)  # a plan reads commits, and would not see a person's edits
        with nullcontext() if is_bump else project.locked():
            yield project
            self._remember(project, overwrite=is_bump)

    def ticks(self, project: "Project", release: str) -> frozenset[str]:
        from orchestrator.integration.remembered import known_ticks

        try:
            return known_ticks(project, release)
        except IntegrateError as error:
            log.warning("The checklist may show items that are ticked. %s", error.cause)
            return frozenset()

    def view(self, limits: "Limits") -> "View":
        """The runner says at the end what this view left out, and which flag shows it."""
        from orchestrator.blocks.view import View

        self.views.append(View({} if self.everything else limits))
        return self.views[-1]

    def command(self, *words: str, without: Collection[str] = ()) -> str:
        """A command that works as printed: it has each option that it would not find by itself."""
        from orchestrator.project import anchored

        flags = {}
        for name, value in self._options().items():
            is_found = anchored(str(value)) == self._found_by_next_command.get(name)
            if name not in without and not is_found:
                flags[name] = value
        return _command(words, flags)

    def command_on(self, release: str, *words: str) -> str:
        """For a command that takes --release, which it needs only away from that release's branch."""
        which = () if self.release_at_the_end == release else ("--release", release)
        return self.command(*words, *which)

    def full_command(self, *words: str) -> str:
        """With every option, for a command that may work on another integration."""
        return _command(words, self._options())

    def command_from_anywhere(self, *words: str) -> str:
        """With every option and with absolute paths, for a person who is sent to another folder."""
        from orchestrator.project import anchored

        flags = {name: anchored(str(value)) for name, value in self._options().items()}
        return _command(words, {**flags, "repo": self.repository.path})

    @cached_property
    def release_at_the_end(self) -> str | None:
        """That of the branch which the user is left on. Ask only once the command has done its work."""
        return self.current_release()

    def _options(self) -> dict[str, object]:
        values = {name: getattr(self._in_force, name) for name in ("repo", "upstream", "playbook", "config")}
        return {name: value for name, value in values.items() if value is not None}

    @cached_property
    def _found_by_next_command(self) -> dict[str, str]:
        """The remembered options, if the checkout is now on the branch that this command is about."""
        from orchestrator.integration.remembered import remembered_options

        with suppress(UsageError):  # there may be no checkout
            release = self.release_at_the_end
            if self._named_release in (None, release):
                return _as_text(remembered_options(self.repository, release))
        return {}

    def current_release(self) -> str | None:
        from orchestrator.branch import release_of

        return release_of(self.repository.current_branch())

    def _release_to_read(self, ref: str | None) -> str | None:
        from orchestrator.integration.remembered import remembered

        if ref is not None:
            self._named_release = _release_named(ref)
            if remembered(self.repository, self._named_release):
                return self._named_release
        return self.current_release()

    def _open(self, release: str | None) -> "Project":
        from orchestrator.project import open_project

        options = self._recall(release)
        return open_project(self.repository, options.playbook, options.upstream, options.config)

    def _recall(self, release: str | None) -> SharedOptions:
        from orchestrator.integration.remembered import remembered_options

        saved = remembered_options(self.repository, release).model_dump(exclude_none=True)
        recalled = {
            name: value
            for name, value in saved.items()
            if name in self._accepted and getattr(self.given, name) is None
        }
        in_force = replace(self.given, **recalled)
        if recalled and in_force != self._in_force:
            log.info("Using the options remembered for %s: %s", release, command_line(*_flags(recalled)))
        self._in_force = in_force
        return self._in_force

    def _remember(self, project: "Project", *, overwrite: bool) -> None:
        from orchestrator.integration.remembered import (
            Remembered,
            invocation_of,
            remember_options,
            remembered,
        )

        release = self.release_at_the_end
        if release is None or self._named_release not in (None, release):
            return  # the command had nothing to commit, and started no branch
        saved = remembered(self.repository, release)
        if (saved and not overwrite) or invocation_of(project) == (saved or Remembered()).invocation:
            return
        try:
            remember_options(project, release)
        except (UsageError, OSError) as error:  # the commit is made, so this is no failure
            log.warning("The options are not remembered. %s", error)


def _release_named(ref: str) -> str:
    from orchestrator.branch import release_of
    from orchestrator.upstream.refs import release_named

    return release_of(ref) or release_named(ref)


def _as_text(options: "Invocation") -> dict[str, str]:
    return {name: str(value) for name, value in options if value is not None}


def _flags(options: Mapping[str, object]) -> Iterator[object]:
    for name, value in options.items():
        yield from (f"--{name}", value)


def _command(words: Sequence[str], options: Mapping[str, object]) -> str:
    return command_line("integrate", *words, *_flags(options))
