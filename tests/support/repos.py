"""Real git repositories for tests."""

import shutil
import subprocess
from pathlib import Path

SUBMODULE = "cmake/external/onnx"


def git(repo, *arguments):
    done = subprocess.run(
        ["git", "-C", str(repo), *arguments], capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def init(path, *, bare=False):
    Path(path).mkdir(parents=True, exist_ok=True)
    git(path, "init", "-q", "-b", "main", *(["--bare"] if bare else []))
    return Path(path)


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
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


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
    git(repo, "remote", "add", "-m", "main", "origin", str(origin))
    # What `git push -u` would leave, in a third of its time.
    shutil.copytree(repo / ".git/objects", origin / "objects", dirs_exist_ok=True)
    git(origin, "update-ref", "refs/heads/main", start)
    git(repo, "update-ref", "-m", "update by push", "refs/remotes/origin/main", start)
    git(repo, "branch", "-q", "--set-upstream-to=origin/main")
    return repo
