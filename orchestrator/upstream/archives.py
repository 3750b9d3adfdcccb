"""The hashes of the source archives that GitHub serves for a commit of onnx."""

import hashlib
import logging
import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from orchestrator.errors import ServiceError, UsageError
from orchestrator.files import MEGABYTE
from orchestrator.services import retry
from orchestrator.upstream.git_archives import archive_digests
from orchestrator.upstream.source import Upstream

log = logging.getLogger(__name__)

ADDRESS_VARIABLE = "INTEGRATE_ARCHIVE_URL"
MAX_ARCHIVE_BYTES = 1024 * MEGABYTE

Format = Literal["zip", "tar.gz"]

_MAGIC = {"zip": b"PK\x03\x04", "tar.gz": b"\x1f\x8b"}
_EDGE_BYTES = 4096
_GO_LOCAL = "or pass a local clone of onnx as --upstream, from which the hash is computed."


@dataclass(frozen=True)
class Archive:
    repository_url: str
    format: Format
    algorithm: str
    commit: str
    tag: str | None = None
    """The archives of a tag and of its commit differ, since the top folder is named after the ref."""

    @property
    def name(self) -> str:
        return f"{self.tag or self.commit}.{self.format}"

    @property
    def path(self) -> str:
        return f"archive/{'refs/tags/' if self.tag else ''}{self.name}"

    @property
    def top_folder(self) -> str:
        repository = self.repository_url.rpartition("/")[2]
        return f"{repository}-{(self.tag or self.commit).removeprefix('v')}"


def hash_archives(upstream: Upstream, archives: Iterable[Archive]) -> dict[Archive, str]:
    """Downloads each from the address that the build will use. A local upstream stands in for GitHub."""
    wanted = list(dict.fromkeys(archives))
    if not upstream.is_local:
        return {archive: _download(archive) for archive in wanted}
    if not wanted:
        return {}
    log.info("Computing the hash of %s from git", " and ".join(archive.name for archive in wanted))
    orders = [(archive.format, archive.top_folder, archive.commit, archive.algorithm) for archive in wanted]
    return dict(zip(wanted, archive_digests(upstream.repository, orders), strict=True))


def _download(archive: Archive) -> str:
    address = os.environ.get(ADDRESS_VARIABLE, "").strip().rstrip("/") or archive.repository_url
    if not re.match(r"https?://[^/]", address):
        raise UsageError(f"{ADDRESS_VARIABLE} is not an http or https address.", "Correct or unset it.")
    url = f"{address}/{archive.path}"
    log.info("Downloading %s", url)
    try:
        return retry.read(lambda: _download_once(url, archive))
    except retry.UnavailableError as error:
        raise ServiceError(error.cause, f"Nothing was changed. Run again, {_GO_LOCAL}") from error


def _download_once(url: str, archive: Archive) -> str:
    import requests

    try:
        with requests.get(
            url, stream=True, timeout=retry.timeout_seconds(), headers={"Accept-Encoding": "identity"}
        ) as reply:
            cause = f"Cannot download {url}: HTTP {reply.status_code}."
            if reply.status_code in (408, 429) or reply.status_code >= 500:
                pause = retry.parse_retry_after(reply.headers.get("Retry-After"))
                raise retry.UnavailableError(cause, retry_after=pause)
            if reply.status_code != 200:
                raise ServiceError(cause, f"Check that {archive.repository_url} has that ref, {_GO_LOCAL}")
            return _digest_stream(reply.iter_content(MEGABYTE), url, archive)
    except requests.RequestException as error:
        log.debug("The download failed: %s", error)
        raise retry.UnavailableError(f"Cannot download {url}: {type(error).__name__}.") from error


def _digest_stream(chunks: Iterable[bytes], url: str, archive: Archive) -> str:
    running = hashlib.new(archive.algorithm)
    inspection = _Inspection(archive.format)
    for chunk in chunks:
        inspection.feed(chunk, url)
        running.update(chunk)
    if not inspection.is_whole:
        raise retry.UnavailableError(f"The download of {url} was cut short.")
    if (commit := inspection.commit) not in (None, archive.commit):
        raise ServiceError(
            f"{url} holds commit {commit}, not {archive.commit}.",
            "If the tag is a fork's own, or has been moved, bump to a commit that carries no such tag.",
        )
    return running.hexdigest()


class _Inspection:
    """Tells a whole archive from a proxy's sign-in page and from a reply that ended early."""

    def __init__(self, format_: Format) -> None:
        self._format = format_
        self._size = 0
        self._start = b""
        self._edge = b""
        """Where git notes the commit: the end of a zip, and the start of an unpacked tar."""
        self._unpacker = zlib.decompressobj(wbits=31)

    def feed(self, chunk: bytes, url: str) -> None:
        self._size += len(chunk)
        if self._size > MAX_ARCHIVE_BYTES:
            raise ServiceError(
                f"{url} is larger than {MAX_ARCHIVE_BYTES // MEGABYTE} MB.", "Check the address."
            )
        magic = _MAGIC[self._format]
        self._start = (self._start + chunk[: len(magic)])[: len(magic)]
        if not magic.startswith(self._start):
            raise ServiceError(f"{url} did not answer with an archive.", f"Check your proxy, {_GO_LOCAL}")
        if self._format == "zip":
            self._edge = (self._edge + chunk)[-_EDGE_BYTES:]
            return
        try:
            while chunk and not self._unpacker.eof:
                self._edge += self._unpacker.decompress(chunk, MEGABYTE)[: _EDGE_BYTES - len(self._edge)]
                chunk = self._unpacker.unconsumed_tail
        except zlib.error as error:
            raise retry.UnavailableError(f"The download of {url} is damaged.") from error

    @property
    def is_whole(self) -> bool:
        return b"PK\x05\x06" in self._edge if self._format == "zip" else self._unpacker.eof

    @property
    def commit(self) -> str | None:
        shape = rb"\x28\x00([0-9a-f]{40})\Z" if self._format == "zip" else rb"\d+ comment=([0-9a-f]{40})\n"
        found = re.search(shape, self._edge)
        return found[1].decode() if found else None
