"""The files that one provider is built from, and the places in them that name an op's kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.cpp.registrations import Definition, Listing
from orchestrator.cpp.workspace import Files, Workspace
from orchestrator.playbook.kernels import ProviderCode


@dataclass(frozen=True)
class OpCode:
    """Every place that names a kernel of one op, in one provider's build."""

    listings: Sequence[Listing]
    definitions: Sequence[Definition]

    def open_at(self, version: int) -> "OpCode":
        return OpCode(
            [listing for listing in self.listings if listing.symbol.is_open_at(version)],
            [definition for definition in self.definitions if definition.symbol.is_open_at(version)],
        )

    @property
    def entries(self) -> list[Listing]:
        return [listing for listing in self.listings if listing.kind == "entry"]


class Build:
    """The files that one provider is built from."""

    def __init__(self, workspace: Workspace, code: ProviderCode, domains: Mapping[str, str]) -> None:
        self.files = workspace.read_cpp(code.sources, code.exclude)
        self._constant = code.constant
        self._domains = domains
        self._registering = [file for file in self.files.values() if file.may_register]
        self._naming: dict[str, list[str]] = {}

    def code_of(self, files: Files, domain: str, name: str) -> OpCode:
        if name not in self._naming:
            self._naming[name] = [file.path for file in self._registering if file.may_name(name)]

        def is_the_op(mention: Listing | Definition) -> bool:
            symbol = mention.symbol
            return (
                symbol.name == name
                and (mention.provider == self._constant or bool(mention.factory))
                and self._domains.get(symbol.domain) == domain
            )

        naming = [files[path] for path in self._naming[name]]
        return OpCode(
            [listing for file in naming for listing in file.listings if is_the_op(listing)],
            [definition for file in naming for definition in file.definitions if is_the_op(definition)],
        )
