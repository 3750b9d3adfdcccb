"""Real git repositories for tests."""

import json
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.support.disks import copy_folder

SUBMODULE = "cmake/external/onnx"
_ORIGIN = """\
[remote "origin"]
\turl = {url}
\tfetch = +refs/heads/*:refs/remotes/origin/*
[branch "main"]
\tremote = origin
\tmerge = refs/heads/main
"""


def git(repo, *arguments):
    done = subprocess.run(
        ["git", "-C", str(repo), *arguments], capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def init(path, *, bare=False):
    """Copies an empty repository, which takes a tenth of the time of `git init`."""
    git_folder = Path(path) if bare else Path(path, ".git")
    for name, content in _empty_repository(bare).items():
        if content is None:
            (git_folder / name).mkdir(parents=True, exist_ok=True)
        else:
            (git_folder / name).write_bytes(content)
    return Path(path)


@cache
def _empty_repository(bare):
    """The content of each file in its git folder, and None for each folder."""
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "init", "-q", "-b", "main", *(["--bare"] if bare else []))
        root = Path(folder) if bare else Path(folder, ".git")
        paths = [root, *sorted(root.rglob("*"))]
        return {path.relative_to(root): path.read_bytes() if path.is_file() else None for path in paths}


def commit(repo, files, message="Change files", gitlinks=None):
    """Commits text or bytes by path (None deletes), and returns the commit's id."""
    for name, content in files.items():
        path = Path(repo, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    if files:
        git(repo, "add", "-f", "--", *files)
    for name, pinned in (gitlinks or {}).items():
        Path(repo, name).mkdir(parents=True, exist_ok=True)
        git(repo, "update-index", "--add", "--cacheinfo", f"160000,{pinned},{name}")
    summary = git(repo, "-c", "core.abbrev=no", "commit", "--allow-empty", "-m", message)
    return re.match(r"\[.*? ([0-9a-f]{40,})\]", summary)[1]


def onnx_release(onnx, version, files=None, *, tag=True):
    """Commits a version on main, with its `rel-*` branch and tag."""
    released = commit(onnx, {"VERSION_NUMBER": f"{version}\n", **(files or {})}, f"Release {version}")
    git(onnx, "branch", "-f", f"rel-{version.partition('rc')[0]}")
    if tag:
        git(onnx, "tag", f"v{version}")
    return released


def checkout(path, pinned, files=None, submodule=SUBMODULE):
    """A project that pins onnx, on main, with a bare `origin` beside it."""
    repo = init(path)
    modules = f'[submodule "{submodule}"]\n\tpath = {submodule}\n\turl = https://github.com/onnx/onnx.git\n'
    start = commit(repo, {".gitmodules": modules, **(files or {})}, "Start", {submodule: pinned})
    origin = init(f"{path}.origin.git", bare=True)
    # What `git remote add` and `git push -u` would leave, in a fraction of their time.
    with (repo / ".git/config").open("a", encoding="utf-8", newline="\n") as config:
        config.write(_ORIGIN.format(url=json.dumps(str(origin), ensure_ascii=False)))
    copy_folder(repo / ".git/objects", origin / "objects")
    shutil.copy(repo / ".git/refs/heads/main", origin / "refs/heads/main")
    git(repo, "update-ref", "-m", "update by push", "refs/remotes/origin/main", start)
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    return repo
