"""Builds one onnx source tree in a throw-away folder, with this machine's CMake and compiler."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from time import monotonic

from orchestrator.cache import Cache, digest_of
from orchestrator.git import Snapshot, glob_matches
from orchestrator.preflight import output
from orchestrator.preflight.recipe import Recipe
from orchestrator.processes import descendants, end_process, termination_as_interrupt
from orchestrator.upstream.source import TEST_DATA
from orchestrator.upstream.trust import allowed_environment, chosen_environment

log = logging.getLogger(__name__)

INSTALL = "conda install -c conda-forge cmake ninja cxx-compiler libprotobuf"

_NOT_BUILT_FROM = (f"{TEST_DATA}/**", "docs/**")
_CHOOSES_THE_TOOLS = (
    "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_*", "PROTOBUF_*", "CONDA_PREFIX",
    "CPATH", "*_INCLUDE_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH", "GCC_*", "COMPILER_PATH", "AR", "RANLIB",
    "CCACHE_*", "CONDA_BUILD_SYSROOT", "NIX_*", "SDKROOT", "DEVELOPER_DIR", "MACOSX_DEPLOYMENT_TARGET",
    "INCLUDE", "EXTERNAL_INCLUDE", "LIB", "LIBPATH", "CL", "_CL_", "LINK", "PLATFORM", "OS", "VSINSTALLDIR",
    "VS*COMNTOOLS", "VSCMD_*", "VCINSTALLDIR", "VCTOOLS*", "VISUALSTUDIOVERSION", "WINDOWSSDK*",
    "UCRTVERSION", "UNIVERSALCRTSDKDIR", "COMMONPROGRAM*", "PROGRAMW6432", "ALLUSERSPROFILE",
)  # fmt: skip
# No proxy has this scheme, so CMake's downloads fail before they open a connection.
_OFFLINE = {
    **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), "offline://preflight"),
    "GIT_ALLOW_PROTOCOL": "none",
    "PIP_NO_INDEX": "1",
}
_IN_ENGLISH = {"LC_ALL": "C", "VSLANG": "1033"}
_LOOK_SECONDS, _PROGRESS_SECONDS, _GRACE_SECONDS = 0.5, 15, 2


class Ending(Enum):
    LINKED = auto()
    NOT_CONFIGURED = auto()
    NOT_BUILT = auto()
    LACKS_A_TOOL = auto()
    MACHINE_FAILED = auto()
    TIMED_OUT = auto()


@dataclass(frozen=True)
class Built:
    ending: Ending
    compiler: str = ""
    errors: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.ending is Ending.LINKED

    @property
    def is_evidence(self) -> bool:
        """It says something about the source, and not only about this machine."""
        return self.ending in (Ending.LINKED, Ending.NOT_CONFIGURED, Ending.NOT_BUILT)


def has_cmake() -> bool:
    return shutil.which("cmake") is not None


def toolchain() -> object:
    """What tells this machine's tools from others, for the cache. It starts no process."""
    compiler = os.environ.get("CXX", "")  # a path, or words such as `ccache g++`
    names = ("cmake", "protoc", "c++", "cl", compiler, *compiler.split())
    files = [Path(found).resolve() for found in map(shutil.which, filter(None, names)) if found]
    chosen = sorted(chosen_environment(*_CHOOSES_THE_TOOLS).items())
    return [(str(file), file.stat().st_mtime_ns) for file in files], chosen


@dataclass
class Builder:
    """Builds the same thing once. Only a pass is kept on disk, since a failure may be the machine's."""

    seconds: float
    """The limit for one build."""
    afresh: bool = False
    _done: dict[str, Built] = field(default_factory=dict)

    def build(self, source: Snapshot, recipe: Recipe, what: str) -> Built:
        ids = {
            path: id_ for path, id_ in source.object_ids().items() if not glob_matches(path, _NOT_BUILT_FROM)
        }
        inputs = digest_of((sorted(ids.items()), recipe.project, recipe.options, toolchain()))
        passes = Cache("preflight-passes")
        if inputs in self._done:
            return self._done[inputs]
        if not self.afresh and (compiler := passes.get(inputs)):
            return Built(Ending.LINKED, compiler.decode())
        log.info("Preflight: building %s", what)
        with (
            termination_as_interrupt(),
            tempfile.TemporaryDirectory(prefix="pf", ignore_cleanup_errors=True) as name,
        ):
            folder = Path(name).resolve()  # its name is short, for Windows' limit on paths
            files = source.read_many(ids)
            try:
                _write(folder / "onnx", files)
                _write(folder, {"CMakeLists.txt": recipe.project.encode()})
                built = _Run(folder, recipe, monotonic() + self.seconds).build()
            except OSError as error:  # a full disk, or a CMake that cannot start
                built = Built(Ending.MACHINE_FAILED, errors=output.error_lines(str(error), folder))
        self._done[inputs] = built
        if built.passed:
            passes.put(inputs, built.compiler.encode())
        return built


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        file = Path(os.path.normpath(folder / path))
        if file.is_relative_to(folder):  # a patch can name any path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)


@dataclass
class _Run:
    folder: Path
    recipe: Recipe
    deadline: float
    compiler: str = ""

    def build(self) -> Built:
        try:
            built = self._attempt(unity=True)
            # Merging sources makes a build several times faster, but their private names can clash.
            may_be_a_clash = built.ending is Ending.NOT_BUILT and not output.is_link_error(built.errors)
            if may_be_a_clash and any(self.folder.glob("b/**/Unity")):
                log.info("Preflight: compiling each file alone, to confirm the error")
                return self._attempt(unity=False)
        except TimeoutError:
            return Built(Ending.TIMED_OUT)
        return built

    def _attempt(self, *, unity: bool) -> Built:
        status, printed = self._cmake([*self._own_options(unity=unity), *self.recipe.configure_arguments])
        self.compiler = self.compiler or output.compiler(printed)
        ending = Ending.NOT_CONFIGURED
        if not status:
            status, printed = self._cmake([*self.recipe.build_arguments, "--parallel", str(_cores())])
            ending = Ending.NOT_BUILT
        if not status:
            return Built(Ending.LINKED, self.compiler)
        log.debug("The build printed:\n%s", printed)
        errors = output.error_lines(printed, self.folder)
        if status < 0 or output.machine_failed(printed):
            ending = Ending.MACHINE_FAILED
        elif output.lacks_a_tool(errors) if ending is Ending.NOT_CONFIGURED else output.is_too_old(errors):
            ending = Ending.LACKS_A_TOOL
        return Built(ending, self.compiler, errors)

    def _own_options(self, *, unity: bool) -> list[str]:
        python = Path(sys.executable).as_posix()
        # Outside a developer's prompt, only Visual Studio's own generator finds MSVC.
        finds_compiler = sys.platform != "win32" or "CXX" in os.environ or shutil.which("cl")
        uses_ninja = shutil.which("ninja") and finds_compiler and "CMAKE_GENERATOR" not in os.environ
        return [
            *(["-G", "Ninja"] if uses_ninja else []),
            "--no-warn-unused-cli",
            "-DFETCHCONTENT_FULLY_DISCONNECTED=ON",
            "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
            f"-DONNX_USE_UNITY_BUILD={'ON' if unity else 'OFF'}",
            *(f"-D{name}_EXECUTABLE={python}" for name in ("Python3", "Python", "PYTHON")),
        ]

    def _cmake(self, arguments: Sequence[str]) -> tuple[int, str]:
        environment = {
            **allowed_environment(*_CHOOSES_THE_TOOLS),
            **_OFFLINE,
            **_IN_ENGLISH,
            "TMPDIR": str(self.folder),
            "MSBUILDDISABLENODEREUSE": "1",  # or its workers stay
        }
        log_file = self.folder / "log"
        with log_file.open("wb") as written:
            process = subprocess.Popen(
                [shutil.which("cmake") or "cmake", *arguments],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=written,
                stderr=subprocess.STDOUT,
            )
            self._wait(process, log_file)
        return process.returncode, _text_of(log_file)

    def _wait(self, process: "subprocess.Popen[bytes]", log_file: Path) -> None:
        # Ctrl-C can end CMake first, and then nothing leads to the compilers that it started.
        started = set()
        told_at = monotonic()
        try:
            while process.poll() is None:
                started.update(descendants(process))
                if monotonic() > self.deadline:
                    raise TimeoutError
                if monotonic() - told_at > _PROGRESS_SECONDS:
                    told_at = monotonic()
                    log.info("Preflight: still building %s", output.progress(_text_of(log_file)))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_LOOK_SECONDS)
        finally:
            end_process(process, _GRACE_SECONDS, () if process.poll() == 0 else started)


def _text_of(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def _cores() -> int:
    """Those that this process may use, where the system tells."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
