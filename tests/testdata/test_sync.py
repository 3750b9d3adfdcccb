import json
import os
from pathlib import Path

import pytest

from orchestrator.errors import UsageError
from orchestrator.testdata import sync as syncing
from orchestrator.testdata.record import MARKER
from orchestrator.upstream.cases.tree import write_files
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx, read_folder

OLD = case("test_max", "Max", {"a": X, "b": X}, {"y": X}) | abs_case("test_gone")
NEW = case("test_max", "Max", {"a": X}, {"y": X}) | {"real/test_vgg/data.json": b"{}\r\n"}
FORMATS = Path(__file__).parents[1] / "formats" / "v1"


@pytest.fixture(scope="module")
def sync(tmp_path_factory):
    onnx = repos.init(tmp_path_factory.mktemp("onnx"))
    repos.onnx_release(onnx, "1.8.0", in_onnx(OLD))
    repos.onnx_release(onnx, "1.9.0", in_onnx(dict.fromkeys(OLD) | NEW))
    return lambda *arguments, expect=0: (
        integrate("testdata", "sync", *arguments, "--upstream", onnx, "--json", expect=expect).json
    )


def test_a_copy_follows_onnx_exactly_and_deletions_too(sync, tmp_path):
    copy = tmp_path / "build machines" / "données"
    sync("1.8.0", copy)
    assert read_folder(copy) == OLD

    planned = sync("1.9.0", copy, "--dry-run")
    assert "node/test_max/test_data_set_0/input_1.pb" in planned["deleted"]
    assert read_folder(copy) == OLD

    for stored in (copy / "node/test_gone/test_data_set_0").iterdir():
        stored.unlink()
    assert sync("1.9.0", copy)["written"]
    assert read_folder(copy) == NEW
    assert [path.name for path in (copy / "node").iterdir()] == ["test_max"]
    assert list(copy.parent.iterdir()) == [copy]
    assert not sync("1.9.0", copy)["written"]


def test_what_people_added_or_edited_is_kept_and_named_until_taken_over(sync, tmp_path):
    theirs = {".notes": b"a", "node/test_mine/model.onnx": b"b", "node/test_gone/model.onnx": b"edited"}
    copy = tmp_path / "copy"
    sync("1.8.0", copy)
    write_files(copy, theirs)
    (copy / "node/test_empty").mkdir()
    (copy / ".notes").chmod(0o444)
    named = sorted([*theirs, "node/test_empty"])

    done = sync("1.9.0", copy)

    assert (done["kept"], done["not_written"]) == (named, [])
    assert (copy / ".notes").read_bytes() == theirs.pop(".notes")
    assert (copy / ".notes").stat().st_mode & 0o222 == 0
    assert read_folder(copy) == NEW | theirs
    again = sync("1.9.0", copy)
    assert (again["kept"], again["written"]) == (named, False)
    assert sync("1.9.0", copy, "--take-over")["deleted"] == named
    assert read_folder(copy) == NEW


def test_an_edit_is_not_written_over_and_the_copy_is_not_called_exact(sync, tmp_path):
    model = "node/test_max/model.onnx"
    sync("1.8.0", "copy")
    write_files(tmp_path / "copy", {model: b"edited", "real": b"a file where onnx has a folder"})

    for _ in range(2):
        assert sync("1.9.0", "copy", expect=1)["not_written"] == [model, "real/test_vgg/data.json"]
        assert (tmp_path / "copy" / model).read_bytes() == b"edited"

    write_files(tmp_path / "copy", {model: OLD[model]})
    (tmp_path / "copy/real").unlink()
    assert sync("1.9.0", "copy")["kept"] == []
    assert read_folder(tmp_path / "copy") == NEW


def test_an_edit_during_the_run_is_not_lost(sync, tmp_path, monkeypatch):
    edit = {"node/test_gone/model.onnx": b"edited"}

    def write_slowly(draft, files):
        write_files(tmp_path / "copy", edit)
        write_files(draft, files)

    sync("1.8.0", "copy")
    monkeypatch.setattr(syncing, "write_files", write_slowly)
    assert "changed" in sync("1.9.0", "copy", expect=2)["error"]["cause"]
    assert read_folder(tmp_path / "copy") == OLD | edit


def test_a_run_that_was_killed_between_its_renames_loses_nothing(sync, tmp_path):
    sync("1.8.0", "copy")
    write_files(tmp_path / "copy", {"notes.txt": b"mine"})
    (tmp_path / "copy").rename(tmp_path / ".copy.integrate-old")
    (tmp_path / "copy").mkdir()
    assert sync("1.9.0", "copy")["kept"] == ["notes.txt"]
    assert read_folder(tmp_path / "copy") == NEW | {"notes.txt": b"mine"}


@pytest.mark.parametrize("ref", ["1.8.0", "1.9.0"])
def test_a_copy_by_the_last_release_is_told_apart_by_its_commit(sync, tmp_path, ref):
    marker = json.loads((FORMATS / "testdata-commit-only.json").read_bytes())
    marker["commit"] = sync("1.8.0", "copy")["onnx"]["commit"]
    write_files(tmp_path / "copy", {MARKER: json.dumps(marker).encode(), "notes.txt": b"mine"})

    assert sync(ref, "copy")["kept"] == ["notes.txt"]
    assert read_folder(tmp_path / "copy") == {"1.8.0": OLD, "1.9.0": NEW}[ref] | {"notes.txt": b"mine"}


@pytest.mark.parametrize("marker", [b"", b"[]", b'{"commit": "%s"}' % (b"a" * 40)])
def test_a_marker_that_proves_nothing_lets_nothing_be_deleted(sync, tmp_path, marker):
    write_files(tmp_path / "copy", OLD | {MARKER: marker})
    assert sync("1.9.0", "copy", expect=1)["deleted"] == []
    assert read_folder(tmp_path / "copy") == NEW | OLD


def test_the_stored_list_of_files_is_read(sync, tmp_path):
    marker = (FORMATS / "testdata-with-files.json").read_bytes()
    write_files(tmp_path / "copy", {MARKER: marker, "real/a/data.json": b"{}", "real/b/data.json": b"edited"})
    done = sync("1.9.0", "copy")
    assert (done["deleted"], done["kept"]) == (["real/a/data.json"], ["real/b/data.json"])


def test_a_folder_of_someone_elses_is_replaced_only_when_told(sync, tmp_path):
    write_files(tmp_path / "copy", {"notes.txt": b"mine"})
    assert "--take-over" in sync("1.9.0", "copy", expect=2)["error"]["next_step"]
    assert read_folder(tmp_path / "copy") == {"notes.txt": b"mine"}
    sync("1.9.0", "copy", "--take-over")
    assert read_folder(tmp_path / "copy") == NEW


def test_a_folder_that_someone_fills_during_the_run_is_left_to_them(sync, tmp_path, monkeypatch):
    def write_slowly(draft, files):
        write_files(tmp_path / "copy", {"notes.txt": b"mine"})
        write_files(draft, files)

    monkeypatch.setattr(syncing, "write_files", write_slowly)
    assert "not made by" in sync("1.9.0", "copy", expect=2)["error"]["cause"]
    assert read_folder(tmp_path) == {"copy/notes.txt": b"mine"}


@pytest.mark.skipif(os.name == "nt", reason="making a link takes a privilege")
def test_a_read_only_copy_is_replaced_and_what_it_links_to_is_untouched(sync, tmp_path):
    write_files(tmp_path / "zoo", {"model.onnx": b"mine"})
    sync("1.8.0", "copy")
    (tmp_path / "copy/node/zoo").symlink_to(tmp_path / "zoo")
    for folder in ("copy/node", "zoo"):
        (tmp_path / folder).chmod(0o555)
    assert sync("1.9.0", "copy")["kept"] == ["node/zoo"]
    assert (tmp_path / "copy/node/zoo").readlink() == tmp_path / "zoo"
    sync("1.9.0", "copy", "--take-over")
    assert read_folder(tmp_path / "copy") == NEW
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy", "zoo"]
    assert read_folder(tmp_path / "zoo") == {"model.onnx": b"mine"}
    assert (tmp_path / "zoo").stat().st_mode & 0o777 == 0o555


def test_an_old_copy_that_cannot_be_deleted_does_not_fail_the_new_one(sync, tmp_path, monkeypatch):
    def in_use(folder):
        raise PermissionError(f"{folder} is in use")

    sync("1.8.0", "copy")
    monkeypatch.setattr(syncing.shutil, "rmtree", in_use)
    assert sync("1.9.0", "copy")["written"]
    assert read_folder(tmp_path / "copy") == NEW


def test_a_repository_and_the_working_directory_are_never_taken_over(sync, tmp_path):
    repos.init(tmp_path / "work" / "project")
    assert "git repository" in sync("1.9.0", "work", "--take-over", expect=2)["error"]["cause"]
    assert "cannot be swapped" in sync("1.9.0", ".", "--take-over", expect=2)["error"]["cause"]
    assert (tmp_path / "work" / "project" / ".git").is_dir()


def test_a_swap_that_fails_half_way_leaves_the_old_copy(sync, tmp_path, monkeypatch):
    sync("1.8.0", "copy")
    rename = Path.replace

    def refuse_the_new_folder(path, target):
        if path.name.endswith("-new"):
            raise PermissionError("in use")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", refuse_the_new_folder)
    sync("1.9.0", "copy", expect=2)
    assert read_folder(tmp_path / "copy") == OLD
    assert [path.name for path in tmp_path.iterdir()] == ["copy"]


@pytest.mark.parametrize("path", ["../outside", "node/..\\..\\outside", "/outside", "C:/outside"])
def test_no_file_lands_outside_the_copy(tmp_path, path):
    with pytest.raises(UsageError, match="outside"):
        write_files(tmp_path / "copy", {path: b""})
