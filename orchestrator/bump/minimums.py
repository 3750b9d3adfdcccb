"""The lowest versions of tools and packages that onnx says it needs. What it does not state is left out."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from orchestrator.files import Document
from orchestrator.git import Snapshot

NUMBER = r"\d{1,9}(?:\.\d{1,9})*"
_MAC_WORKFLOWS = ".github/workflows/release_mac*"

Packages = Mapping[str, str | None]


@dataclass(frozen=True)
class Minimums:
    tools: Packages
    packages: Packages | None
    """None if the list was not found. The same holds for `build_packages`."""
    build_packages: Packages | None
    fetched: tuple[str, ...]
    """What CMake downloads unless it is installed."""
    cmake_text: str

    @property
    def versions(self) -> dict[str, str | None]:
        """Tools come first. If a name is in several groups, a tool wins, and then a package."""
        tools = {name: version for name, version in self.tools.items() if version}
        return {**tools, **(self.build_packages or {}), **(self.packages or {}), **tools}

    def added_since(self, old: "Minimums") -> list[str]:
        lists = ((old.packages, self.packages), (old.build_packages, self.build_packages))
        added = [name for before, now in lists if before is not None for name in now or ()]
        added += [name for name in self.fetched if old.cmake_text and name not in old.cmake_text.lower()]
        return [name for name in added if name not in old.versions]


def plain_name(name: str) -> str:
    """onnx has spelt typing_extensions both ways."""
    return name.lower().replace("-", "_")


def read_minimums(onnx: Snapshot) -> Minimums:
    paths = onnx.glob("CMakeLists.txt", "pyproject.toml", "requirements.txt", _MAC_WORKFLOWS)
    texts = {path: Document.decode(content).text for path, content in onnx.read_many(paths).items()}
    return minimums_in(texts)


def minimums_in(texts: Mapping[str, str]) -> Minimums:
    code = {path: re.sub(r"(?m)(?:^|[ \t])#.*", "", text) for path, text in texts.items()}
    cmake = code.get("CMakeLists.txt", "")
    try:
        pyproject = tomllib.loads(texts.get("pyproject.toml", ""))
    except tomllib.TOMLDecodeError:
        pyproject = {}
    project = pyproject.get("project", {})
    listed = code["requirements.txt"].splitlines() if "requirements.txt" in code else None
    python = _packages([f"python{project.get('requires-python', '')}"]) or {}
    macos = rf"""MACOSX_DEPLOYMENT_TARGET["']?\s*[:=]\s*["']?({NUMBER})"""
    cmake_versions = re.findall(rf"(?i)cmake_minimum_required\s*\(\s*VERSION\s+({NUMBER})", cmake)
    tools = {
        # A later one is for an optional part of the build.
        "cmake": next(iter(cmake_versions), None),
        "python": python.get("python"),
        "c++": _lowest(re.findall(r"(?i)(?:set\s*\(\s*CMAKE_CXX_STANDARD\s+|\bcxx_std_)(\d\d)\b", cmake)),
        "macos": _lowest(re.findall(macos, "\n".join(code.values()))),
    }
    return Minimums(
        tools,
        _packages(project.get("dependencies", listed)),
        _packages(pyproject.get("build-system", {}).get("requires")),
        tuple(name.lower() for name in re.findall(r"FetchContent_Declare\s*\(\s*(\w+)", cmake)),
        cmake,
    )


def _packages(lines: Any) -> Packages | None:
    if not isinstance(lines, list):
        return None
    bounds: dict[str, list[str | None]] = {}
    for line in lines:
        try:
            requirement = Requirement(str(line).strip())
        except InvalidRequirement:
            continue
        lower = (clause.version for clause in requirement.specifier if clause.operator in (">=", "==", "~="))
        bound = _lowest(version for version in lower if re.fullmatch(NUMBER, version))
        bounds.setdefault(plain_name(requirement.name), []).append(bound)
    # Of the lines for different platforms, only the lowest holds for all.
    return {name: None if None in found else _lowest(filter(None, found)) for name, found in bounds.items()}


def _lowest(versions: Iterable[str]) -> str | None:
    return min(versions, key=Version, default=None)
