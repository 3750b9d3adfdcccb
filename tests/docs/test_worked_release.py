"""The worked release runs, and prints what its page shows. `make docs` writes the page's output again."""

import hashlib
import re
import shlex

import onnxruntime
from typer.testing import CliRunner

from orchestrator.cli.app import app
from orchestrator.cli.commands import decide, run
from orchestrator.decide import editing
from tests.docs.sample_release import ORIGIN, REF, merge, move_the_base
from tests.docs.test_manual import text_of, write

PAGE = "worked-release.md"
OUTPUT = re.compile(r"(^```(?:console|text)\n)(.*?)(?=^```)", re.MULTILINE | re.DOTALL)


class Transcript:
    """What the commands print, without what differs between machines and runs."""

    def __init__(self, world):
        self.blocks = []
        self._hashes = {}
        self._names = {
            ORIGIN: "https://github.com/microsoft/onnxruntime",
            str(world.repo.resolve()): "~/onnxruntime",
            str(world.repo): "~/onnxruntime",
            world.onnx.as_posix(): "https://github.com/onnx/onnx.git",
            world.azure.url: "https://dev.azure.example",
            f"onnxruntime {onnxruntime.__version__}": "onnxruntime 1.23.0",
        }

    def type(self, command, *, expect):
        result = CliRunner().invoke(app, shlex.split(command)[1:], input="y\n", catch_exceptions=False)
        assert result.exit_code == expect, result.output
        self.show(f"$ {command}\n{result.output}")
        return result.output

    def close_the_editor(self, repository, editor, sheet):
        self.show(sheet.read_text(encoding="utf-8"))
        return True

    def show(self, text):
        for local, name in self._names.items():
            text = text.replace(local, name)
        text = re.sub(r"~/onnxruntime\S*", lambda path: path[0].replace("\\", "/"), text)
        text = re.sub(r"\b(?:[0-9a-f]{40}|[0-9a-f]{10})\b", self._steady_hash, text)
        self.blocks.append("".join(f"{line.rstrip()}\n" for line in text.strip().splitlines()))

    def _steady_hash(self, found):
        number = self._hashes.setdefault(found[0][:10], len(self._hashes))
        return hashlib.sha256(str(number).encode()).hexdigest()[: len(found[0])]


def test_the_page_shows_what_each_step_prints(release, monkeypatch, updating):
    transcript = Transcript(release)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("GIT_EDITOR", "editor")
    monkeypatch.setattr(run, "_can_ask", lambda: True)
    monkeypatch.setattr(decide, "_is_interactive", lambda: True)
    monkeypatch.setattr(editing, "edit", transcript.close_the_editor)

    transcript.type(f"integrate {REF}", expect=1)
    transcript.type("integrate decide", expect=0)
    assert "Not ready" in transcript.type(f"integrate {REF}", expect=0)
    release.github.edit_in_browser(release.github.issue, lambda body: body.replace("- [ ] ", "- [x] "))
    move_the_base(release)
    transcript.type("integrate refresh", expect=0)
    assert "Ready to merge" in transcript.type(f"integrate {REF}", expect=0)
    merge(release)
    transcript.type("integrate finish", expect=0)

    assert [issue.state for issue in release.github.issues] == ["closed", "open"]
    shown = [block for _, block in OUTPUT.findall(text_of(PAGE))]
    assert len(shown) == len(transcript.blocks), "the page needs one block for each step"
    if updating:
        printed = iter(transcript.blocks)
        write(PAGE, OUTPUT.sub(lambda block: block[1] + next(printed), text_of(PAGE)))
        return
    for on_the_page, printed in zip(shown, transcript.blocks, strict=True):
        # By words, since the length of a path moves the line ends.
        assert on_the_page.split() == printed.split(), "run `make docs`, and read the page again"
