"""The project's rules and files that one run goes by."""

import logging
from dataclasses import dataclass

from orchestrator.conformance.cpp_skips import CppSkips
from orchestrator.conformance.projectfiles import ProjectFile, SavedFile, read_project_file, read_saved
from orchestrator.errors import UsageError
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    rules: ConformanceRules
    filters: ProjectFile | None = None
    overrides: ProjectFile | None = None
    cpp: SavedFile | None = None
    """The file that holds the C++ runner's list. Read only for writing."""
    cpp_skips: tuple[CppSkips, ...] = ()
    """Each source of the C++ runner that the checkout has."""

    def skipped_in_cpp(self, provider: str | None) -> set[str]:
        return {test for source in self.cpp_skips for test in source.listed(provider)}


def read_settings(project: Project | None, *, use_filters: bool, write: bool, audit: bool) -> Settings:
    option = None
    if write or audit:
        option = "--write" if write else "--audit"
    if project is None:
        if option:
            raise UsageError(
                f"{option} needs the project's filter file, and this is no checkout of a known project.",
                "Run it in a checkout of ONNX Runtime, or pass --repo DIR.",
            )
        return Settings(ConformanceRules())
    repository, rules = project.repository, project.playbook.conformance
    if not use_filters and not option:
        return Settings(rules)
    filters, overrides = (read_project_file(repository, path) for path in (rules.filters, rules.overrides))
    if option and (filters is None or not rules.skip_lists):
        raise UsageError(
            f"{option} needs a filter file, and {repository.path} has none.",
            "Check `filters` and `skip_lists` under [conformance] in the playbook.",
        )
    if not write:
        return Settings(rules, filters, overrides)
    files = [file for path in rules.cpp_skips if (file := read_saved(repository, path))]
    sources = {file: CppSkips(file.path, file.saved.text) for file in files}
    cpp = next((file for file, source in sources.items() if source.has_list), None)
    if files and cpp is None:
        log.warning("%s has no list of broken tests in a known form. Add them by hand.", files[0].path)
    for file in filter(None, (filters, overrides, cpp)):
        _require_writable(file, project)
    return Settings(rules, filters, overrides, cpp, tuple(sources.values()))


def _require_writable(file: SavedFile, project: Project) -> None:
    if not file.location.exists():
        raise UsageError(
            f"{file.path} is not in this sparse checkout.", "Add its folder with `git sparse-checkout add`."
        )
    if file.location.resolve() != project.repository.path.resolve() / file.path:
        raise UsageError(f"{file.path} is reached through a link.", "Put the file itself there.")
