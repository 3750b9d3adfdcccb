"""A checkout whose generated files can be drafted without a command."""

from orchestrator.generate.plan import drafts_of
from orchestrator.git import Snapshot
from orchestrator.project import open_checkout
from tests.kernels.runtime import Runtime
from tests.support import repos


class Checkout(Runtime):
    submodule = repos.SUBMODULE

    def commit(self, files, onnx=None):
        """A person's commit, which may move onnx to a ref."""
        gitlinks = {self.submodule: repos.git(self.onnx, "rev-parse", onnx)} if onnx else None
        return repos.commit(self.path, files, "Work by hand", gitlinks)

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.commit({path: self.read(path).replace(old, new)})

    def drafts(self, *, may_run=False):
        project = open_checkout(self.path, upstream=str(self.onnx))
        project.repository.stay_steady()  # as in a command
        head = Snapshot(project.repository, project.repository.head())
        return {file.path: file for file in drafts_of(project, head, may_run=may_run)}

    def draft(self, path, *, may_run=False):
        return self.drafts(may_run=may_run)[path].draft

    def write_drafts(self):
        self.commit({path: file.content for path, file in self.drafts().items() if file.content})

    def generate(self, *arguments):
        return self.run("generate", "--json", *arguments).json


def statuses(result):
    return {file["path"]: file["status"] for file in result["files"]}
