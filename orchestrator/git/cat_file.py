"""Asks `git cat-file` for objects."""

import atexit
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Literal, NamedTuple

CAT_FILE = ("cat-file", "--batch-command", "--buffer")
IDLE_SECONDS = 0.5

Question = Literal["info", "contents"]


class GitObject(NamedTuple):
    id: str
    size: int
    content: bytes
    """Empty in the answer to `info`."""


def request_for(question: Question, names: Sequence[str]) -> bytes:
    """git answers nothing before `flush`, so a long request cannot block on a full pipe."""
    lines = [f"{question} {name}\n" for name in names]
    return "".join([*lines, "flush\n"]).encode("utf-8", "surrogateescape")


def read_answers(stream: IO[bytes], question: Question, names: Sequence[str]) -> dict[str, GitObject]:
    """Leaves out the names that git does not know. Raises `EOFError` if git ended early."""
    found = {}
    for name in names:
        header = stream.readline()
        if not header.endswith(b"\n"):
            raise EOFError
        id_, *_, size = header.split()
        if not size.isdigit():
            continue
        content = b""
        if question == "contents":
            content = stream.read(int(size))
            if stream.read(1) != b"\n":
                raise EOFError
        found[name] = GitObject(id_.decode(), int(size), content)
    return found


class ObjectReader:
    """One `git cat-file` for many questions, since starting git costs far more than an answer.

    It ends when it is idle: on Windows its open files would stop a person's `git gc` during a watch.
    """

    def __init__(self, start: Callable[[], "subprocess.Popen[bytes]"]) -> None:
        self._start = start
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()
        self._was_used = False
        self._has_ended = threading.Event()

    def ask(self, question: Question, names: Sequence[str]) -> dict[str, GitObject] | None:
        """None if git has died. Its complaint is not kept, so ask a new process for that."""
        with self._lock:
            process = self._process or self._begin()
            assert process.stdin and process.stdout
            self._was_used = True
            try:
                process.stdin.write(request_for(question, names))
                process.stdin.flush()
                return read_answers(process.stdout, question, names)
            except BaseException as error:
                process.kill()  # the rest of this answer would be taken for the next one
                self.end()
                if isinstance(error, EOFError | OSError):
                    return None
                raise

    def end(self) -> None:
        with self._lock:
            if process := self._process:
                self._process = None
                self._has_ended.set()
                atexit.unregister(self.end)
                with suppress(OSError), process:
                    pass  # leaving the block closes the pipes, and waits

    def _begin(self) -> "subprocess.Popen[bytes]":
        self._process = self._start()
        self._has_ended = threading.Event()
        atexit.register(self.end)
        threading.Thread(target=self._end_when_idle, args=(self._has_ended,), daemon=True).start()
        return self._process

    def _end_when_idle(self, has_ended: threading.Event) -> None:
        while not has_ended.wait(IDLE_SECONDS):
            with self._lock:
                if not self._was_used:
                    self.end()
                self._was_used = False
