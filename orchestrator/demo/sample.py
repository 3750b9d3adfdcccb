"""Makes the two sample repositories, and plays the people who work in them."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from onnx import helper

from orchestrator.config import CONFIG_NAME
from orchestrator.demo import kernel_sources, onnx_docs
from orchestrator.errors import UsageError
from orchestrator.files import remove_folder
from orchestrator.generate import webgl
from orchestrator.git import Repository
from orchestrator.git.trees import GITLINK_MODE
from orchestrator.playbook import load_playbook
from orchestrator.upstream.cases.building import write_installed_cases
from orchestrator.upstream.cases.tree import NODE
from orchestrator.upstream.schemas import read_schemas
from orchestrator.upstream.source import TEST_DATA, Upstream

_OLD_OPS = ("Abs", "Relu", "STFT")
"""The pipeline runs their tests. Those of STFT fail by rounding, unless they have a tolerance."""
_MOST_CHANGED_OPS = 6
_OLDEST_OPSET = 18
"""No test of the sample needs the kernels that ended earlier, and they would only slow it down."""
_BASE = "main"
_REQUIREMENTS = "onnxruntime/test/python/requirements.txt"
TESTS = f"_({'|'.join(_OLD_OPS).lower()})"

_CONFIG = f"""\
# With no [azure] or [github] table, nothing leaves this machine.
poll_seconds = 0.3
preflight = false  # the sample's onnx has no sources to build

[[pipeline]]
name = "Node tests"
conformance = true
match = "{TESTS}"
"""
_FILTERS = '{\n    // Tests that the sample skips.\n    "current_failing_tests": []\n}\n'
_OVERRIDES = """\
{
    "rtol_default": 1e-3,
    "atol_default": 1e-5,
    "atol_overrides": {},
    "rtol_overrides": {}
}
"""


@dataclass(frozen=True)
class Release:
    version: str
    opsets: Mapping[str, int]


@dataclass(frozen=True)
class Sample:
    runtime: Repository
    ref: str
    made_from: str

    @property
    def checkout(self) -> Path:
        return self.runtime.path

    def commit_edits(self, message: str) -> None:
        _commit(self.runtime, {}, message)

    def move_the_base(self) -> None:
        """Changes the line after the pin on the base branch, so that git alone could not merge it."""
        self.runtime.run("switch", "--quiet", _BASE)
        requirements = (self.checkout / _REQUIREMENTS).read_text(encoding="utf-8")
        _commit(
            self.runtime, {_REQUIREMENTS: requirements.replace("pytest", "pytest>=8")}, "Require pytest 8"
        )
        self.runtime.run("switch", "--quiet", "-")

    def merged_copy(self) -> Path:
        """A copy of the checkout in which the base branch has the integration."""
        copy = self.checkout.with_name("merged")
        shutil.copytree(self.checkout, copy)
        Repository.containing(copy).run("branch", "--force", _BASE, "HEAD")
        return copy


def make_sample(folder: Path | None) -> Sample:
    kernels = [kernel for kernel in kernel_sources.installed_kernels() if kernel.end >= _OLDEST_OPSET]
    folder = _empty_folder(folder)
    old, new = _two_newest_releases()
    onnx = _repository(folder / "onnx")
    pinned = _publish_both(onnx, old, new)
    sources = {**kernel_sources.sources(kernels, by_letter=True), **_webgl_files(onnx, pinned)}
    runtime = _repository(folder / "runtime")
    _pin(runtime, onnx, pinned, old, sources)
    made_from = f"onnx {version('onnx')} and the installed onnxruntime"
    return Sample(runtime, f"rel-{new.version}", made_from)


def _empty_folder(folder: Path | None) -> Path:
    if folder is None:
        return Path(tempfile.mkdtemp(prefix="integrate-demo-")).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f"{folder} exists and is not an empty folder.", "Give --dir a new one, or leave it out."
        )
    return folder.resolve()


def _two_newest_releases() -> tuple[Release, Release]:
    """The first releases of the installed onnx's last two opsets."""
    first_with_opset: dict[int, Release] = {}
    for name, _, opset, ml_opset, *_ in helper.VERSION_TABLE:
        first_with_opset.setdefault(opset, Release(name, {"": opset, onnx_docs.ML_DOMAIN: ml_opset}))
    old, new = list(first_with_opset.values())[-2:]
    return old, new


def _ops_added_or_updated(old: Release, new: Release) -> list[str]:
    schemas = onnx_docs.schemas_up_to(new.opsets)
    return [schema.name for schema in schemas if schema.since_version > old.opsets[schema.domain]]


def _webgl_files(onnx: Repository, pinned: str) -> dict[str, str]:
    """A generated file with its input, for the step that writes it again."""
    rules = "".join(f"['{op}', '', '7+'],\n" for op in _OLD_OPS[:2])
    schemas = read_schemas(Upstream(str(onnx.path)), pinned)
    table = webgl.table(schemas, webgl.read_rules(rules), "https://github.com/onnx/onnx/blob/main/docs")
    return {
        "js/web/lib/onnxjs/backends/webgl/op-resolve-rules.ts": rules,
        "js/web/docs/webgl-operators.md": "| Operator | WebGL Backend |\n|---|---|\n" + "".join(table),
    }


def _repository(path: Path) -> Repository:
    repository = Repository.create(path)
    settings = {
        "user.name": "integrate demo",
        "user.email": "demo@example.com",
        "commit.gpgSign": "false",
        "core.autocrlf": "false",
        "core.longpaths": "true",
        "tag.gpgSign": "false",
    }
    for key, value in settings.items():
        repository.run("config", key, value)
    return repository


def _commit(repository: Repository, files: Mapping[str, str], message: str) -> str:
    for name, text in files.items():
        path = repository.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    repository.run("add", "--all", "--force")
    repository.run("commit", "--quiet", "--no-verify", "--message", message)
    return repository.head()


def _publish_both(onnx: Repository, old: Release, new: Release) -> str:
    """Returns the old release's commit. It has the pipeline's tests, and the new one adds its own."""
    built, tests = onnx.path.with_name("cases"), onnx.path / TEST_DATA / NODE
    names = write_installed_cases(built, [*_OLD_OPS, *_ops_added_or_updated(old, new)[:_MOST_CHANGED_OPS]])
    names = [name for name in names if "_expanded" not in name]  # these are large, and show nothing new
    old_names = [name for name in names if re.search(TESTS, name)]
    commits = []
    for release, its_names in ((old, old_names), (new, names)):
        for name in its_names:
            shutil.copytree(built / NODE / name, tests / name, dirs_exist_ok=True)
        commits.append(_publish(onnx, release))
    remove_folder(built)
    return commits[0]


def _publish(onnx: Repository, release: Release) -> str:
    files = {
        "VERSION_NUMBER": f"{release.version}\n",
        **onnx_docs.pages(onnx_docs.schemas_up_to(release.opsets)),
    }
    commit = _commit(onnx, files, f"Sample of onnx {release.version}")
    onnx.run("branch", f"rel-{release.version}")
    onnx.run("tag", f"v{release.version}")
    return commit


def _pin(
    runtime: Repository, onnx: Repository, commit: str, release: Release, sources: Mapping[str, str]
) -> None:
    submodule = load_playbook("onnxruntime").submodule
    (runtime.path / submodule).mkdir(parents=True)
    runtime.run("update-index", "--add", "--cacheinfo", f"{GITLINK_MODE},{commit},{submodule}")
    for key, value in (("path", submodule), ("url", onnx.path.as_posix())):
        runtime.run("config", "--file", ".gitmodules", f"submodule.onnx.{key}", value)
    files = {
        **sources,
        CONFIG_NAME: _CONFIG,
        _REQUIREMENTS: f"onnx=={release.version}\npytest\n",
        "onnxruntime/test/testdata/onnx_backend_test_series_filters.jsonc": _FILTERS,
        "onnxruntime/test/testdata/onnx_backend_test_series_overrides.jsonc": _OVERRIDES,
    }
    _commit(runtime, files, f"Sample runtime on onnx {release.version}")
