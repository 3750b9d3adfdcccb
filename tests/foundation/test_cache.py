"""The disk cache gives back what was saved, or nothing."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.cache import KEPT_SECONDS, Cache, Results, digest_of_the_tool


@pytest.fixture
def cache(tmp_path):
    return Cache("things", tmp_path)


def entry_of(cache):
    [digest] = cache.digests()
    return next(cache.root.rglob(digest))


def fill(folder):
    (folder / "inner").mkdir()
    (folder / "inner" / "file").write_bytes(b"content")


def let_a_month_pass(folder):
    then = time.time() - KEPT_SECONDS - 60
    for path in folder.rglob("*"):
        os.utime(path, (then, then))


def test_a_value_is_made_once_for_each_input_and_kind(cache):
    assert cache.value(("a", 1), lambda: b"") == b""
    assert cache.value(("a", 1), lambda: b"again") == b""
    assert cache.get(("a", 2)) is None
    assert Cache("others", cache.root).get(("a", 1)) is None


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"\0"])
def test_a_damaged_value_is_absent(cache, damage):
    cache.put("key", b"value")
    entry = entry_of(cache)
    entry.write_bytes(damage(entry.read_bytes()))

    assert cache.value("key", lambda: b"new") == b"new"
    assert cache.get("key") == b"new"


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    cache = Cache("things", tmp_path / "a file")
    cache.root.touch()

    assert cache.value("key", lambda: b"value") == b"value"
    assert cache.digests() == []


def test_a_folder_is_filled_once_while_others_wait(cache):
    calls = []

    def counted(folder):
        calls.append(folder)
        fill(folder)

    with ThreadPoolExecutor(4) as pool:
        [folder] = set(pool.map(lambda _: cache.folder("key", counted), range(4)))

    assert len(calls) == 1
    assert (folder / "inner" / "file").read_bytes() == b"content"


def test_a_folder_that_lost_a_file_is_filled_again(cache):
    (cache.folder("key", fill) / "inner" / "file").unlink()

    assert (cache.folder("key", fill) / "inner" / "file").read_bytes() == b"content"


def test_a_failed_filling_leaves_no_entry(cache):
    def fail(folder):
        fill(folder)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.folder("key", fail)

    assert not list(cache.root.rglob("file"))


def test_only_our_unused_entries_are_deleted(cache):
    old_release = [cache.root / "onnx/1.21.0-cpython-311-win-amd64/onnx/a.py"]
    old_release.append(cache.root / "cases/1.24.0-0123456789abcdef.pickle")
    foreign = [cache.root / "onnx/docs/a.md", cache.root / "cases/my-own.pickle"]
    for file in (*old_release, *foreign):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    cache.put("used", b"1")
    cache.put("unused", b"2")
    unused_folder = cache.folder("folder", fill)
    let_a_month_pass(cache.root)

    cache.get("used")
    Cache("others", cache.root).put("new", b"3")

    assert (cache.get("used"), cache.get("unused")) == (b"1", None)
    assert not any(path.exists() for path in (unused_folder, *old_release))
    assert all(path.exists() for path in foreign)


def test_a_typed_result_comes_back_with_its_type_and_only_to_the_same_release(monkeypatch):
    results = Results("pairs", set[tuple[str, int]])

    assert results.value("inputs", lambda: {("a", 1)}) == results.value("inputs", set) == {("a", 1)}
    assert Results("pairs", list[int]).get("inputs") is None
    monkeypatch.setattr("orchestrator.cache.digest_of_the_tool", lambda: "upgraded")
    assert results.get("inputs") is None


def test_a_result_that_json_cannot_hold_is_returned_and_not_kept():
    results, text = Results("texts", str), b"caf\xe9".decode("utf-8", "surrogateescape")

    assert results.value("inputs", lambda: text) == text
    assert results.get("inputs") is None


def test_the_tools_digest_follows_its_code_and_not_its_installation(tmp_path):
    installations = {"first": b"a < b", "again": b"a < b", "upgraded": b"a > b"}
    for name, code in installations.items():
        (tmp_path / name / "step/__pycache__").mkdir(parents=True)
        (tmp_path / name / "step/rule.py").write_bytes(code)
        (tmp_path / name / "step/__pycache__/rule.pyc").write_bytes(name.encode())

    first, again, upgraded = (digest_of_the_tool(tmp_path / name) for name in installations)

    assert first == again != upgraded
