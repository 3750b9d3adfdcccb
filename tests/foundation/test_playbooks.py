from pathlib import Path

import pytest

from orchestrator.errors import UsageError
from orchestrator.playbook import load_playbook


def load(text, name="mine.toml"):
    Path(name).write_text(text, encoding="utf-8")
    return load_playbook(name)


def test_extending_adds_to_lists_and_tables_and_keeps_the_rest():
    built_in = load_playbook("ONNXRuntime")

    mine = load('format = "1"\nextends = "onnxruntime"\ntitle = "Our fork"\n[bump]\nexclude = ["legacy/**"]')

    assert mine.bump.exclude == (*built_in.bump.exclude, "legacy/**")
    assert (mine.display_name, mine.ops) == ("Our fork", built_in.ops)


@pytest.mark.parametrize("loaded", ["ours.toml", "mine.toml"])
def test_an_error_in_a_list_names_the_entry_as_its_own_file_counts_it(loaded):
    Path("ours.toml").write_text('extends = "onnxruntime"\n[[known_failure]]\ntitel = "x"', encoding="utf-8")
    Path("mine.toml").write_text('extends = "ours.toml"', encoding="utf-8")

    with pytest.raises(UsageError) as raised:
        load_playbook(loaded)

    assert raised.value.cause.startswith("ours.toml:")
    assert "known_failure[1].titel" in raised.value.cause


def test_replace_drops_what_was_inherited():
    mine = load('extends = "onnxruntime"\nreplace = ["bump.exclude"]\n[bump]\nexclude = ["legacy/**"]')

    assert mine.bump.exclude == ("legacy/**",)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('extends = "onnxruntim"', "Did you mean 'onnxruntime'?"),
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "onnxruntime"\nreplace = "bump.exlude"', "Did you mean 'exclude'?"),
        ('format = 2\nsubmodule = "onnx"', "Upgrade integrate"),
        ('submodul = "onnx"', "Did you mean 'submodule'?"),
        *(
            (f"submodule = '{path}'", "inside the checkout")
            for path in ("../x", "/x", r"C:\x", r"a\..\..\x", ".git/x")
        ),
    ],
)
def test_an_invalid_playbook_gives_a_clear_error(text, words):
    with pytest.raises(UsageError) as raised:
        load(text)

    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "stays"),
    [
        ('replace = ["bump.todo.optimizer-versions"]', False),
        ('[bump.todo.optimizer-versions]\ndetail = "Ask Ann."', False),
        (
            "[bump.todo.optimizer-versions]\n"
            'title = "Check that the optimizers match the ops of opset {opset}"',
            False,
        ),
        ('[bump.todo.optimizer-versions]\ntitle = "Run our own script"', True),
    ],
)
def test_a_playbook_that_names_the_retired_to_do_still_opens(text, stays):
    assert ("optimizer-versions" in load(f'extends = "onnxruntime"\n{text}').bump.todo) is stays
