"""How often one unattended run fetches, from a fresh `blob:none` clone as in docs/examples.

usage: python -m benchmarks.partial_clone ORT ONNX [--base COMMIT] [--ref v1.22.0] [--days 21]

The integration starts that many days before `--base`, in ONNX Runtime's real history. The clones are only
read, and the services are the loopback fakes.
"""

import argparse
import os
import tempfile
from pathlib import Path

from orchestrator.git import Repository
from orchestrator.upstream.scratch import create_borrowing
from tests.fakes.azure import FakeAzure
from tests.fakes.github import FakeGitHub
from tests.integration.world import World
from tests.support.git_trace import fetches, git_commands


def lacking_paths(origin, commit):
    """ORT may be a partial clone itself, without its largest files."""
    listing = origin.run("rev-list", "--objects", "--no-walk", "--missing=print", commit).splitlines()
    lacking = {line[1:] for line in listing if line.startswith("?")}
    entries = (line.split(maxsplit=3) for line in origin.run("ls-tree", "-r", commit).splitlines())
    return [path for _, _, id_, path in entries if id_ in lacking]


def clone_at(origin, commit, folder):
    """Moves main to the commit, and clones that."""
    origin.run("update-ref", "refs/heads/main", commit)
    url = origin.path.as_uri()
    origin.run("clone", "--quiet", "--filter=blob:none", "--no-checkout", url, str(folder))
    clone = Repository(folder)
    clone.run("sparse-checkout", "set", "--no-cone", "/*", *(f"!/{p}" for p in lacking_paths(origin, commit)))
    clone.run("switch", "--quiet", "main")
    return folder


def report(title, world, ref, clone):
    with git_commands() as commands:
        outcome = world.run(ref, "--yes", "--no-wait", repo=clone)
    assert outcome.code in (0, 1) and not outcome.json["base"]["unknown"], outcome.text
    behind = outcome.json["base"]["behind"]
    print(f"{title}: {len(fetches(commands))} fetches, and then {behind} commits behind the base")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ort", type=Path)
    parser.add_argument("onnx", type=Path)
    parser.add_argument("--base", default="b823aecca4")
    parser.add_argument("--ref", default="v1.22.0")
    parser.add_argument("--days", type=int, default=21)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, FakeAzure() as azure, FakeGitHub() as github:
        folder = Path(name)
        os.environ |= {"AZURE_DEVOPS_EXT_PAT": azure.token, "GITHUB_TOKEN": github.token()}
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "Benchmark", f"GIT_{role}_EMAIL": "benchmark@example.com"}
        world = World(arguments.onnx.resolve(), folder / "runtime", azure, github)
        world.configure("Linux")
        origin = create_borrowing(world.origin, Repository(arguments.ort.resolve()), bare=True)
        origin.run("config", "uploadpack.allowFilter", "true")
        base = origin.commit_of(arguments.base)
        seconds = int(origin.run("log", "-1", "--format=%ct", base)) - arguments.days * 24 * 60 * 60
        start = origin.run("rev-list", "-1", "--first-parent", f"--before={seconds}", base)

        report("The first run", world, arguments.ref, clone_at(origin, start, world.repo))
        report(f"{arguments.days} days later", world, arguments.ref, clone_at(origin, base, folder / "later"))


if __name__ == "__main__":
    main()
