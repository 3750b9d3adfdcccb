"""Which of main's commits a release branch already has."""

import pytest

from orchestrator.upstream.cases.history import Version, split_at_picks
from orchestrator.upstream.commits import Edit, UpstreamCommit


def history(*commits):
    before, versions = {"script": "s0", "reference": "r0"}, []
    for subject, files in commits:
        edit = Edit(UpstreamCommit(commit="a" * 40, subject=subject), None, subject, {}, False)
        versions.append(Version(edit, before, before | files, False))
        before = versions[-1].after
    return versions


MAIN = history(
    ("Try (#1)", {"script": "s1"}), ("Fix (#2)", {"script": "s2"}), ("Tidy (#3)", {"reference": "r1"})
)


@pytest.mark.parametrize(
    ("message", "files", "picked"),
    [
        ("Pick #3", {"reference": "edited"}, ["Tidy (#3)"]),
        ("Picks", {"reference": "r1"}, ["Tidy (#3)"]),
        ("Picks", {"script": "s2", "reference": "the branch's own"}, ["Try (#1)", "Fix (#2)"]),
        ("Picks", {"script": "s2", "reference": "r1"}, ["Try (#1)", "Fix (#2)", "Tidy (#3)"]),
        ("Other work", {"script": "the branch's own"}, []),
    ],
)
def test_each_commit_is_picked_or_not_by_itself(message, files, picked):
    taken, others = split_at_picks(MAIN, history((message, files)))
    assert [it.edit.commit.subject for it in taken] == picked
    assert list(others) == [it for it in MAIN if it not in taken]
