"""The manual's commands, files, keys and links, checked against the code."""

import ast
import re
import shlex
from pathlib import Path

import pytest
import typer

from orchestrator.cli.app import app
from orchestrator.config import Config, load_config
from orchestrator.playbook import Playbook, load_playbook
from orchestrator.settings import sections_in

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))}
GUIDES = ("getting-started.md", "worked-release.md", "common-tasks.md", "troubleshooting.md")
PROGRAM = typer.main.get_command(app)


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def write(page, text):
    PAGES[page].write_text(text, encoding="utf-8", newline="\n")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def commands(group=PROGRAM, words=()):
    for name, command in group.commands.items():
        yield from (
            commands(command, (*words, name)) if hasattr(command, "commands") else [((*words, name), command)]
        )


def flags(command):
    return {flag for option in command.params for flag in option.opts if flag.startswith("--")}


def keys(section):
    for name, field in section.model_fields.items():
        inner = list(sections_in(field.annotation))
        yield from (key for table in inner for key in keys(table)) if inner else [field.alias or name]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_commands_and_links_exist(page):
    text = text_of(page)
    lines = re.findall(r"`(integrate [^`\n]+)`", text) + re.findall(
        r"^(?:\$ )?(integrate [^#>\n]+)", "".join(blocks(page, "(?:sh|console)")), re.MULTILINE
    )
    for line in lines:
        words = shlex.split(line)[1:]
        command = PROGRAM
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        if command is PROGRAM and not words[0].startswith("--"):
            assert re.match(r"REF|rel-|pull/|v?\d", words[0]), line
            command = PROGRAM.commands["run"]
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", line)) <= flags(command) | {"--help"}, line

    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings], anchor


@pytest.mark.parametrize(
    ("page", "block"),
    [(page, block) for page in PAGES for block in blocks(page, "toml")],
    ids=lambda it: it[:20],
)
def test_each_toml_example_loads(page, block):
    path = Path("example.toml")
    is_config = re.search(r"^\[(azure|github|\[pipeline\])\]", block, re.MULTILINE)
    is_whole = is_config or re.search(r"^(extends|submodule) =", block, re.MULTILINE)
    path.write_text(block if is_whole else f'submodule = "onnx"\n{block}', encoding="utf-8")

    loaded = load_config(path) if is_config else load_playbook(str(path))

    assert loaded.model_fields_set - {"name", "submodule"}


@pytest.mark.parametrize(("page", "section"), [("configuration.md", Config), ("playbooks.md", Playbook)])
def test_every_key_is_described(page, section):
    described = {
        word for span in re.findall(r"`([^`\n]+)`", text_of(page)) for word in re.findall(r"\w+", span)
    }

    assert set(keys(section)) <= described


def test_every_command_and_flag_is_described():
    page = text_of("commands.md")
    for words, command in commands():
        assert f"`{' '.join(words)}" in page
        assert flags(command) <= set(re.findall(r"--[a-z-]+", page))


def test_the_readme_leads_to_every_page():
    assert set(re.findall(r"\(docs/(?:reference/)?([\w-]+\.md)", text_of("README.md"))) == PAGES.keys() - {
        "README.md"
    }


def test_a_release_managers_guides_are_short():
    assert sum(len(text_of(page).split()) for page in GUIDES) <= 8000


def texts_in_the_source():
    """Each string, with `{}` for the values of an f-string."""
    for path in (ROOT / "orchestrator").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.JoinedStr):
                yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def test_each_message_in_troubleshooting_is_in_the_source():
    messages = re.findall(r"^\| `([^`]+)` \|", text_of("troubleshooting.md"), re.MULTILINE)
    source = "\n".join(text.replace("\n", " ") for text in texts_in_the_source())

    def is_in_the_source(message):
        words = message.strip("… ").split("…")
        return re.search(".*?".join(map(re.escape, words)), source)

    assert messages
    assert [message for message in messages if not is_in_the_source(message)] == []
