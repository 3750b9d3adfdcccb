"""Moves the base branch under an integration. `project` has `run`, and `repo` or `path`."""

from tests.support.repos import commit, git


def folder_of(project):
    return getattr(project, "repo", None) or project.path


def on_main(project, files, gitlinks=None):
    """Commits and pushes on main. A pair of texts replaces the first with the second."""
    repo = folder_of(project)
    branch = git(repo, "branch", "--show-current")
    git(repo, "switch", "-q", "main")
    moved = change(project, files, gitlinks)
    git(repo, "push", "-q", "origin", "main")
    git(repo, "switch", "-q", branch)
    return moved


def change(project, files, gitlinks=None):
    repo, contents = folder_of(project), dict(files)
    for path, edit in files.items():
        if isinstance(edit, tuple):
            text = (repo / path).read_bytes().decode()
            assert edit[0] in text
            contents[path] = text.replace(*edit)
    return commit(repo, contents, gitlinks=gitlinks)


def refresh(project, *words, expect=0):
    return project.run("refresh", "--json", *words, expect=expect).json


def tree_of_a_fresh_start(project, *commands):
    """What the same commands give on main as it is now. It replaces the branch."""
    repo = folder_of(project)
    branch = git(repo, "branch", "--show-current")
    git(repo, "switch", "-q", "main")
    git(repo, "branch", "-D", branch)
    for words in commands:
        project.run(*words)
    return git(repo, "rev-parse", "HEAD^{tree}")
