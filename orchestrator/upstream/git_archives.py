"""Makes the archives that GitHub would serve, byte for byte, from a local clone."""

import hashlib
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.git import GitError, Repository
from orchestrator.locks import free_core
from orchestrator.upstream.scratch import create_borrowing, neutral_environment, scratch

# A zip holds local times, and GitHub's are Pacific. Spelt out, the rule needs no time zone database.
_ENVIRONMENT = neutral_environment(TZ="PST8PDT,M3.2.0,M11.1.0", GZIP="")
# Only GNU gzip splits its blocks as GitHub's does: zlib, and so git's own tar.gz, gives other bytes.
# git runs the command in its own shell, which on Windows brings that gzip with it.
_SETTINGS = ("-c", "tar.tar.gz.command=gzip -cn", "-c", "tar.umask=0002")

# The sample's archives, from a git and a gzip that reproduce the hashes that GitHub has served.
_SAMPLE_SHA1 = {
    "zip": "c069e8fd151c6ee7ab27ab71ebf6dee98d67d856",
    "tar.gz": "a7022091356cc7f326475162c40bc406b0753946",
}
_NEEDS = {"zip": "a git that is built with the original zlib", "tar.gz": "GNU gzip on the PATH"}


def archive_digests(source: Repository, orders: Sequence[tuple[str, str, str, str]]) -> list[str]:
    """Hashes each (format, top folder, commit, algorithm), side by side."""
    with scratch({}) as place:
        repository = create_borrowing(place.folder / "objects.git", source, bare=True)
        try:
            with ThreadPoolExecutor() as pool:
                jobs = [pool.submit(_digest_in_turn, repository.path, *order) for order in orders]
                _require_same_bytes(repository, {format_ for format_, *_ in orders})
                return [job.result() for job in jobs]
        except GitError as error:
            raise UsageError(
                f"Cannot make an archive of onnx from {source.path}: {error.cause.partition(': ')[2]}",
                "Use a full clone, or leave out --upstream so that the archive is downloaded.",
            ) from error


def _digest_in_turn(folder: Path, *order: str) -> str:
    with free_core:
        return _digest(folder, *order)


def _digest(folder: Path, format_: str, top_folder: str, commit: str, algorithm: str) -> str:
    # Through a file, git never has to wait for this process to read a pipe.
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch_folder:
        archive = Path(scratch_folder, "archive")
        options = (f"--format={format_}", f"--prefix={top_folder}/", f"--output={archive}")
        Repository(folder).run(*_SETTINGS, "archive", *options, commit, env=_ENVIRONMENT)
        with archive.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest()


def _require_same_bytes(repository: Repository, formats: set[str]) -> None:
    """Another compressor makes a valid archive with another hash, which only the build would notice."""
    commit = _write_sample(repository)
    for format_ in sorted(formats):
        try:
            digest = _digest(repository.path, format_, "sample", commit, "sha1")
        except GitError:
            digest = None
        if digest != _SAMPLE_SHA1[format_]:
            raise UsageError(
                f"Making the {format_} archive as GitHub does takes {_NEEDS[format_]}.",
                "Leave out --upstream, or give it a URL, so that the archive is downloaded.",
            )


def _write_sample(repository: Repository) -> str:
    """A commit dated in summer time, with enough text that different compressors give different bytes."""
    text = b"".join(b"line %d: %x\n" % (number % 97, number * number % 7919) for number in range(12000))

    def store(*arguments: str, content: bytes) -> str:
        return repository.run(*arguments, stdin=content, env=_ENVIRONMENT)

    blob = store("hash-object", "-w", "--stdin", content=text)
    tree = store("mktree", content=f"100644 blob {blob}\tsample.txt\n".encode())
    stamp = "sample <sample@example.com> 1720000000 +0000"
    commit = f"tree {tree}\nauthor {stamp}\ncommitter {stamp}\n\nSample\n"
    return store("hash-object", "-w", "-t", "commit", "--stdin", content=commit.encode())
