"""Local state is a cache: versioned, free of tokens, and safe to lose."""

import json
import shutil

import pytest

from orchestrator.integration.state import State, Store
from tests.fakes.azure import fails
from tests.integration.world import STFT_LOG


def _fail(world):
    world.configure("Linux", "Windows")
    world.azure.script("Linux", fails(f"token {world.azure.token} and {world.github.token()}\n{STFT_LOG}"))
    return world.start(expect=1)


@pytest.fixture
def failed(world):
    return world.reach(_fail)


@pytest.fixture
def folder(world):
    return world.repo / ".git" / "integrate" / "releases" / "1.12.0"


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe", b"[]", b'{"format": "x"}'])
def test_damaged_state_is_set_aside(tmp_path, caplog, damage):
    store = Store(tmp_path, "1.12.0")
    store.save(State(started=True))
    (store.folder / "state.json").write_bytes(damage)

    assert store.load() == State()
    assert "damaged" in caplog.text and (store.folder / "state.damaged").read_bytes() == damage


def test_damaged_state_is_read_again(world, failed, folder):
    damage = b'{"format": 1, "ledger": 7}'
    (folder / "state.json").write_bytes(damage)

    again = world.start(expect=1)

    assert "damaged" in again.stderr
    assert (folder / "state.damaged").read_bytes() == damage
    assert again.json == failed.json
    world.assert_one_of_everything(["Linux", "Windows"])


@pytest.mark.parametrize("lost", ["", "failures", "by-inputs"])
def test_deleted_state_is_read_again_from_the_services(world, failed, folder, lost):
    shutil.rmtree(folder / lost)

    assert world.start(expect=1).json == failed.json
    world.assert_one_of_everything(["Linux", "Windows"])


def test_excerpts_outlive_the_build(world, failed):
    world.azure.delete("Linux")

    assert world.run("status", expect=1).json["groups"] == failed.json["groups"]


def test_state_of_a_later_release_is_refused_and_kept(world, failed, folder):
    later = json.dumps({"format": 99})
    (folder / "state.json").write_text(later, encoding="utf-8")

    assert "Upgrade integrate" in world.start(expect=2).stderr
    assert (folder / "state.json").read_text(encoding="utf-8") == later


def test_no_token_is_stored_posted_or_printed(world, failed):
    verbose = world.run("status", "--verbose")
    stored = b"".join(
        path.read_bytes() for path in (world.repo / ".git" / "integrate").rglob("*") if path.is_file()
    )

    assert "debug: git" in verbose.stderr
    for token in (world.azure.token, world.github.token()):
        assert token not in stored.decode() + failed.text + verbose.text + world.github.issue.body
