"""What it costs to check the cached clone of onnx: on each run, and after something has changed its files.

usage: python -m benchmarks.clone_cache ONNX
"""

import argparse
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from orchestrator.git import Repository
from orchestrator.upstream.clone_cache import CachedClone
from tests.support.git_trace import git_commands

REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


@contextmanager
def measured(title):
    started = sum(os.times()[:4])
    with git_commands() as commands:
        yield
    checks = sum(command.startswith("fsck") for command in commands)
    print(f"{title}: {sum(os.times()[:4]) - started:.2f} s of CPU, {checks} full checks")


def copy_into_cache(onnx, url):
    """ONNX may be a partial clone, which cannot answer a first fetch."""
    clone = CachedClone(url).repository
    shutil.copytree(onnx.common_folder / "objects", clone.path / "objects", dirs_exist_ok=True)
    refs = onnx.run_bytes(
        "for-each-ref", "--format=create %(refname) %(objectname)", "refs/heads", "refs/tags"
    )
    clone.run("update-ref", "--stdin", stdin=refs)
    clone.run("config", "remote.origin.url", url)
    clone.run("config", "remote.origin.promisor", "true")


def fetched(url):
    clone = CachedClone(url)
    result = clone.fetch(*REFSPECS)
    assert not result.status, result.complaint
    return clone


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnx", type=Path)
    onnx = Repository(parser.parse_args().onnx.resolve())
    url = onnx.path.as_uri()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INTEGRATE_CACHE_DIR"] = folder
        copy_into_cache(onnx, url)
        fetched(url)
        with measured("A later run"):
            repository = fetched(url).repository
        (repository.path / "config").touch()
        with measured("After a file was touched"):
            CachedClone(url)
        assert repository.refs().commits, "the check took a sound clone for a damaged one"


if __name__ == "__main__":
    main()
