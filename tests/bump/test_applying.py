"""The built-in `patch` against the real one, and the merge against its promise."""

import difflib
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.bump.patches.applying import apply_hunks
from orchestrator.bump.patches.unified import file_diff, parse
from orchestrator.upstream.scratch import scratch
from tests.bump.sample_project import needs_gnu_patch

# Few distinct lines, so that hunks fit in several places, and in reverse.
LINES = st.sampled_from(
    [f"{word}\n" for word in ("a", "b", "c", "d", "e", "", " a", "\ta", "a ", "a\r", "f g", "f  g")]
)
EDITS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 2), st.lists(LINES, max_size=2)), max_size=3)


def edited(lines, edits):
    lines = list(lines)
    for start, removed, added in edits:
        lines[start : start + removed] = added
    return lines


@needs_gnu_patch
@settings(max_examples=150)
@given(st.lists(LINES, min_size=1, max_size=30), EDITS, EDITS, st.booleans(), st.integers(0, 3))
def test_applying_a_patch_gives_the_same_result_as_gnu_patch(old, ours, theirs, went_upstream, context):
    diff = "".join(difflib.unified_diff(old, edited(old, ours), "a/file", "b/file", n=context)).encode()
    new = "".join(edited(edited(old, ours) if went_upstream else old, theirs)).encode()
    command = ["patch", "--binary", "--ignore-whitespace", "-p1", "--forward", "--batch"]
    with scratch({"file": new}) as place:
        done = subprocess.run(command, input=diff, cwd=place.folder, capture_output=True, check=False)
        expected = None if done.returncode else place.read("file") or b""

    assert apply_hunks(new, [hunk for part in parse(diff).diffs for hunk in part.hunks]) == expected


@given(st.lists(LINES, max_size=20), EDITS, st.sampled_from(["", "no newline"]), st.sampled_from(["", "end"]))
def test_a_written_diff_reads_back_to_the_same_change(lines, edits, old_end, new_end):
    old, new = ("".join(lines) + old_end).encode(), ("".join(edited(lines, edits)) + new_end).encode()

    parts = parse(file_diff("a folder/file", old, new, "100644")).diffs

    assert [part.path for part in parts] == (["a folder/file"] if old != new else [])
    assert apply_hunks(old, [hunk for part in parts for hunk in part.hunks]) == new
