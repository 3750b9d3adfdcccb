"""A small onnx, a checkout that pins it, and both services, for stories that cross them all."""

import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from orchestrator.demo import kernel_sources, onnx_docs
from orchestrator.files import remove_folder
from orchestrator.registry import STEPS
from tests.fakes.azure import FakeAzure
from tests.fakes.github import FakeGitHub
from tests.support import repos
from tests.support.cli import integrate
from tests.support.disks import copy_folder

REF = "rel-1.12.0"
BRANCH = "integrate/onnx-1.12.0"
REQUIREMENTS = "tools/ci_build/github/linux/docker/scripts/requirements.txt"
PATCH = "cmake/patches/onnx/onnx.patch"
NEW_OPS = [
    "BlackmanWindow", "DFT", "HammingWindow", "HannWindow", "LayerNormalization", "MelWeightMatrix", "STFT",
    "SequenceMap",
]  # fmt: skip
STFT_LOG = """\
[ RUN      ] SignalOpsTest.STFTFloat
signal_ops_test.cc:116: Failure
The difference between expected[i] and output[i] is 12.4, which exceeds threshold, where
[  FAILED  ] SignalOpsTest.STFTFloat (3 ms)
"""
COMPILE_LOG = "onnxruntime/core/graph/graph.cc:12:5: error: 'OpSetID' was not declared in this scope\n"
CONFLICTING_PATCH = """\
diff --git a/CMakeLists.txt b/CMakeLists.txt
--- a/CMakeLists.txt
+++ b/CMakeLists.txt
@@ -1,3 +1,3 @@
 project(onnx)
-set(STANDARD 11)
+set(STANDARD 20)
 add_library(onnx)
"""
_OPEN = 2**31 - 1
_SERVER = ("lock", "_server", "_routes")
"""The attributes of a fake that are not its state."""


def docs(opset):
    wanted = {"Abs", "Identity", *NEW_OPS}
    return onnx_docs.pages(
        [schema for schema in onnx_docs.schemas_up_to({"": opset}) if schema.name in wanted]
    )


def make_onnx(path):
    """rel-1.12.0 has the real schemas of opset 17, and rel-1.14.0 widens Identity's types."""
    onnx = repos.init(path)
    for version, opset, standard in (("1.11.0", 16, 11), ("1.12.0", 17, 14), ("1.14.0", 19, 14)):
        files = {
            **docs(opset),
            "CMakeLists.txt": f"project(onnx)\nset(STANDARD {standard})\nadd_library(onnx)\n",
            f"onnx/backend/test/data/real/test_{opset}/data.json": "{}",
        }
        repos.onnx_release(onnx, version, files)
    return onnx


def make_checkout(path, onnx, files=None):
    kernels = [
        kernel_sources.Kernel("kOnnxDomain", start, _OPEN, op)
        for op, start in (("Abs", 13), ("Identity", 16))
    ]
    contents = {**kernel_sources.sources(kernels), REQUIREMENTS: "numpy\nonnx==1.11.0\n", **(files or {})}
    return repos.checkout(path, repos.git(onnx, "rev-parse", "v1.11.0"), contents)


@dataclass
class World:
    onnx: Path
    repo: Path
    azure: FakeAzure
    github: FakeGitHub
    clones: list = field(default_factory=list)
    saved: dict = field(default_factory=dict)
    """What `reach` has saved, for all tests that begin with this world."""

    @property
    def origin(self):
        return Path(f"{self.repo}.origin.git")

    @property
    def config(self):
        return self.repo.parent / "pipelines.toml"

    @property
    def pushed(self):
        return repos.git(self.origin, "for-each-ref", "--format=%(objectname)", f"refs/heads/{BRANCH}")

    def configure(self, *pipelines, top="", tail="", azure=True, github=True, actions=False):
        """Each pipeline is a name, or a name and its producer's. They are added to the fake as well."""
        # A local run takes a while, and polls in quick succession would only take the processor from it.
        poll_seconds = 0.01 if azure or actions else 0.1
        text = f"poll_seconds = {poll_seconds}\n"
        text += f"{'' if 'trigger_wait' in top else 'trigger_wait_seconds = 0'}\n{top}\n"
        if "preflight =" not in top:
            text += "preflight = false\n"  # also for a command in a process of its own
        if azure:
            text += f'[azure]\norganization = "{self.azure.organization}"\nproject = "{self.azure.project}"\n'
        if github:
            text += self.github.toml(actions=actions)
        for entry in pipelines:
            name, producer = (entry, None) if isinstance(entry, str) else entry
            if name not in [definition.name for definition in self.azure.definitions]:
                self.azure.add(name, consumes=producer)
            text += f'[[pipeline]]\nname = "{name}"\n' + (f'after = "{producer}"\n' if producer else "")
        self.config.write_text(text + tail, encoding="utf-8")

    def arguments(self, *words, repo=None):
        config = ["--config", self.config] if self.config.exists() else []
        return [str(word) for word in (*words, "--repo", repo or self.repo, "--upstream", self.onnx, *config)]

    def run(self, *words, repo=None, expect=None):
        return integrate(*self.arguments(*words, "--json", repo=repo), expect=expect)

    def start(self, *words, **keywords):
        return self.run(REF, "--yes", *words, **keywords)

    def reach(self, stage, *arguments, **keywords):
        """Calls `stage(world, ...)` once in a session. Later tests get a copy of all that it left.

        It must be a test's first step, and must not change onnx.
        """
        assert not (self.config.exists() or self.azure.definitions or self.github.requests or self.clones)
        folder = self.repo.parent
        key = repr((stage, arguments, keywords, self.onnx.parent == folder, self.azure.polls_to_finish))
        if key not in self.saved:
            result = stage(self, *arguments, **keywords)
            copy = Path(tempfile.mkdtemp(prefix="world-", dir=folder.parent))
            self._copy_files(folder, copy)
            self.saved[key] = folder, copy, deepcopy((result, state_of(self.azure), state_of(self.github)))
            return result
        first_folder, copy, rest = self.saved[key]
        result, azure, github = deepcopy(rest)
        set_state(self.azure, azure)
        set_state(self.github, github)
        self._copy_files(copy, folder)
        correct_paths(self.repo, first_folder)
        return result

    def first_run(self, *pipelines, expect=0, wait=True, **settings):
        """`configure` and `start`, by way of `reach`."""
        return self.reach(_first_run, pipelines, settings, expect, wait)

    def _copy_files(self, source, target):
        for name in (self.repo.name, self.origin.name):
            remove_folder(target / name)
            copy_folder(source / name, target / name)
        if (source / self.config.name).exists():
            shutil.copy(source / self.config.name, target)

    def spawn(self, *words):
        """In a process of its own, which can be killed. `exit_codes` runs it."""
        return _processes().Process(target=_run_alone, args=(self.arguments(*words), dict(os.environ)))

    def fresh_clone(self):
        self.clones.append(self.repo.parent / f"clone {len(self.clones)}")
        repos.git(self.repo.parent, "clone", "-q", str(self.origin), str(self.clones[-1]))
        return self.clones[-1]

    def push_as_colleague(self, files):
        clone = self.fresh_clone()
        repos.git(clone, "switch", "-q", BRANCH)
        commit = repos.commit(clone, files, "Add a kernel")
        repos.git(clone, "push", "-q")
        return commit

    def assert_one_of_everything(self, names):
        assert sorted((build.name, build.commit) for build in self.azure.builds) == sorted(
            (name, self.pushed) for name in names
        )
        assert len(self.github.pulls) == len(self.github.issues) == 1
        assert repos.git(self.origin, "rev-list", "--count", f"main..{BRANCH}") == "1"


def _first_run(world, pipelines, settings, expect, wait):
    world.configure(*pipelines, **settings)
    return world.start(*([] if wait else ["--no-wait"]), expect=expect)


def correct_paths(repo, old_folder):
    """After a copy: the checkout names its origin, and the state its options, by absolute paths."""
    old, new = (json.dumps(str(folder), ensure_ascii=False)[1:-1] for folder in (old_folder, repo.parent))
    for file in (repo / ".git/config", *repo.glob(".git/integrate/releases/*/state.json")):
        file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


@cache
def shared_services():
    """Both fakes, each with its first state. They keep their addresses, which saved reports hold."""
    return [(fake.__enter__(), deepcopy(state_of(fake))) for fake in (FakeAzure(), FakeGitHub())]


def state_of(fake):
    return {name: value for name, value in vars(fake).items() if name not in _SERVER}


def set_state(fake, state):
    with fake.lock:
        for name in state_of(fake).keys() - state.keys():
            delattr(fake, name)
        vars(fake).update(state)


@cache
def _processes():
    """Where the system can, the slow imports are made once for all processes."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    steps = [f"orchestrator.{name}.step" for name in STEPS]
    context.set_forkserver_preload([*steps, "orchestrator.cli.views.plan", "github", "msrest", "pytest"])
    return context


def _run_alone(arguments, environment):
    os.environ.clear()
    os.environ.update(environment)
    outcome = integrate(*arguments)
    print(outcome.stderr, file=sys.stderr)
    sys.exit(outcome.code)


def exit_codes(*processes):
    """Runs them at the same time, to their end."""
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def lacking(text, *words):
    """The words that the text does not hold, so that a failed assertion names them."""
    return [word for word in words if str(word) not in text]


def states(outcome):
    return {row["name"]: row["state"] for row in outcome.json["pipelines"]}


def row(outcome, name):
    return next(row for row in outcome.json["pipelines"] if row["name"] == name)


def on_request(service, kind, action, *, number=1):
    """Calls `action` as the given request of a kind comes in, and uses the fault that it returns."""
    earlier, before = service.faults, len(service.calls(kind))

    def faults(request):
        due = request.kind == kind and len(service.calls(kind)) == before + number
        return action() if due else earlier(request)

    service.faults = faults
