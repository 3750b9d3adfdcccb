"""Finds definitions by id, YAML file, name or pattern. Pure."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.config import PipelineConfig, name_key
from orchestrator.errors import did_you_mean
from orchestrator.git.snapshot import glob_matches
from orchestrator.services.azure.model import Definition, repository_path


class Problem(Exception):
    """Why one pipeline cannot be run. All of them are reported together."""


@dataclass(frozen=True)
class Catalog:
    definitions: Sequence[Definition]
    repository: str | None

    def is_ours(self, definition: Definition) -> bool:
        """Also true if the config or the definition does not name its repository."""
        names = {definition.repository_id.casefold(), definition.repository_name.casefold()} - {""}
        if not self.repository or not names:
            return True
        # A repository in Azure Repos has no owner in its name.
        return bool(names & {self.repository.casefold(), self.repository.casefold().rpartition("/")[2]})

    def named(self, name: str) -> list[Definition]:
        """`Folder\\Name` tells apart two pipelines with one name, as it does in a pipeline's `source`."""
        key = name_key(name)
        path = key.replace("/", "\\").lstrip("\\")
        return self._best(self._by_name.get(("name", key)) or self._by_name.get(("path", path), []))

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Definition]]:
        index: dict[tuple[str, str], list[Definition]] = {}
        for found in self.definitions:
            index.setdefault(("name", name_key(found.name)), []).append(found)
            index.setdefault(("path", name_key(found.full_name)), []).append(found)
        return index

    def find(self, wanted: PipelineConfig) -> Definition:
        if wanted.id is not None:
            matches = [found for found in self.definitions if found.id == wanted.id]
            missing = f"no pipeline has the id {wanted.id}."
        elif wanted.yaml is not None:
            matches = self._of_file(wanted.yaml)
            missing = f"no pipeline{self._of_repository} is defined by {wanted.yaml}."
        else:
            matches = self.named(wanted.name)
            missing = "no pipeline has this name."
        if not matches:
            raise Problem(f"{missing} {self._hint(wanted)}")
        if len(matches) > 1:
            listed = " and ".join(map(describe, matches))
            raise Problem(f"it matches {listed}. Choose one with `id`.")
        (found,) = matches
        if found.queue_status != "enabled":
            others = (other.name for other in self.runnable if other is not found)
            raise Problem(f"{describe(found)} is {found.queue_status}. {did_you_mean(found.name, others)}")
        return found

    def discover(self, pattern: str) -> list[Definition]:
        """A pattern is matched against the end of the path, so one without a slash matches in any folder."""
        pattern = repository_path(pattern).casefold()
        return [
            found
            for found in self.runnable
            if found.yaml and glob_matches(found.yaml.casefold(), [f"**/{pattern}"])
        ]

    @property
    def runnable(self) -> list[Definition]:
        return [
            found
            for found in self.definitions
            if found.queue_status == "enabled" and found.quality != "draft" and self.is_ours(found)
        ]

    @property
    def _of_repository(self) -> str:
        return f" of {self.repository}" if self.repository else ""

    def _of_file(self, file: str) -> list[Definition]:
        path = repository_path(file).casefold()
        ours = list(filter(self.is_ours, self.definitions))
        matches = [found for found in ours if "/" in path and found.yaml.casefold() == path]
        if not matches:  # the config may give only the end of the path
            matches = [found for found in ours if f"/{found.yaml.casefold()}".endswith(f"/{path}")]
        return self._best(matches)

    def _best(self, matches: list[Definition]) -> list[Definition]:
        """Prefers our repository's definitions, and then those that are not drafts."""
        matches = list(filter(self.is_ours, matches)) or matches
        return [found for found in matches if found.quality != "draft"] or matches

    def _hint(self, wanted: PipelineConfig) -> str:
        by_name = did_you_mean(wanted.name, (found.name for found in self.runnable or self.definitions))
        if wanted.id is not None or wanted.yaml is None:
            return by_name
        if elsewhere := Catalog(self.definitions, None)._of_file(wanted.yaml):
            return (
                f"One of {elsewhere[0].repository_name or elsewhere[0].repository_id} is: "
                "if that is the repository to build, set `repository` under [azure]."
            )
        files = (posixpath.basename(found.yaml) for found in self.runnable)
        return did_you_mean(posixpath.basename(repository_path(wanted.yaml)), files) or by_name


def describe(definition: Definition) -> str:
    return f"'{definition.full_name}' (id {definition.id})"
