import pytest

from orchestrator import settings
from orchestrator.errors import UsageError
from orchestrator.playbook import load_playbook

LONG = ".".join(["a"] * 150_000)


def saved(folder, text):
    (folder / "settings.toml").write_text(text, encoding="utf-8")
    return folder / "settings.toml"


@pytest.mark.parametrize(
    "layout", ["KEY = 1", "[KEY]", "[[KEY]]", "x = {KEY = 1}", 'x = ["""\n"""", {KEY = 1}]']
)
@pytest.mark.parametrize("key", [LONG, " . ".join(['"a.#"', "'b'"] * 11)], ids=["bare", "quoted"])
def test_a_long_dotted_key_is_refused_before_it_is_parsed(tmp_path, monkeypatch, layout, key):
    monkeypatch.delattr(settings.tomllib, "loads")

    with pytest.raises(UsageError, match="more than 20 levels"):
        settings.read_toml(saved(tmp_path, layout.replace("KEY", key)))


def test_a_playbook_has_the_same_limit(tmp_path):
    with pytest.raises(UsageError, match="more than 20 levels"):
        load_playbook(str(saved(tmp_path, f"{LONG} = 1")))


@pytest.mark.parametrize(
    "layout", ["x = 1 # KEY", 'x = "\\"KEY"', "x = 'KEY'", 'x = """\n"\nKEY"""', "x = '''\nKEY'''"]
)
def test_dots_in_strings_and_comments_do_not_count(tmp_path, layout):
    assert list(settings.read_toml(saved(tmp_path, layout.replace("KEY", LONG[:201])))) == ["x"]


def test_a_key_at_the_limit_is_read(tmp_path):
    assert list(settings.read_toml(saved(tmp_path, ".".join("a" * 20) + " = 1"))) == ["a"]
