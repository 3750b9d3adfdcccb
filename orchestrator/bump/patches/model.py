"""What became of a patch, and what is left to decide. Nothing here names a path of one machine."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Literal

from orchestrator.blocks.text import code, lines, names, phrase
from orchestrator.upstream.commits import UpstreamCommit
from orchestrator.values import Location, Value
from orchestrator.words import clip, series

PatchStatus = Literal["applies", "rebased", "conflict"]


class Choice(StrEnum):
    """The side that a person takes in the open regions of one file. The patch's other hunks stay."""

    ONNX = "onnx"
    PATCH = "patch"
    BOTH = "both"


class Rule(StrEnum):
    KEEP_BOTH = "keep-both"
    TAKE_ONNX = "take-onnx"


# These words are a stored format: `settled_in` reads them from the commits of earlier releases.
_RULE_WORDS = {
    Rule.KEEP_BOTH: "kept both sides, which change different lines",
    Rule.TAKE_ONNX: "took onnx's side, which removes what the patch removed",
}
_SETTLED_HEADING = "Conflicts that the tool settled, to be reviewed:"
_SETTLED_LINE = re.compile(r"  (?P<path>.+):(?P<line>\d+): (?P<how>.+)")


class Settled(Location):
    """A region of conflict that the tool settled, by its place in the new onnx."""

    rule: Rule

    @property
    def how(self) -> str:
        return _RULE_WORDS[self.rule]


class OpenRegion(Value):
    """A region of conflict that needs a person."""

    line: int
    """In the new onnx."""
    onnx_diff: tuple[str, ...]
    patch_diff: tuple[str, ...]
    """The first lines that each side removed and added, with their signs."""
    moved_to: tuple[Location, ...] = ()
    """Where the new onnx has lines that the patch changes here."""


class OpenFile(Value):
    """A file of onnx with such regions."""

    file: str
    key: str
    """The same for every patch that has this very conflict."""
    choices: tuple[Choice, ...]
    regions: tuple[OpenRegion, ...]
    caused_by: tuple[UpstreamCommit, ...] = ()

    @property
    def evidence(self) -> tuple[str, ...]:
        """Short lines of plain text. They quote onnx and the patch, so they are foreign text."""
        said = []
        for region in self.regions[:3]:
            for side, diff in (("onnx", region.onnx_diff), ("the patch", region.patch_diff)):
                said.append(f"At line {region.line}, {side}: {' | '.join(clip(line, 70) for line in diff)}")
            if region.moved_to:
                places = series([*map(str, region.moved_to)])
                said.append(f"Those lines moved to {places}, which no choice edits.")
        if self.regions[3:]:
            said.append(f"Also at line {series([str(region.line) for region in self.regions[3:]], 6)}.")
        said += [
            f"Caused by onnx {cause.commit[:10]} {clip(cause.subject, 100)}" for cause in self.caused_by[-3:]
        ]
        return tuple(said)


class PatchConflict(OpenFile):
    """One decision."""

    patches: tuple[str, ...]
    """The patch, and then its copies."""

    @property
    def subject(self) -> str:
        return f"{self.patches[0]}: {self.file}"


class PatchOutcome(Value):
    path: str
    status: PatchStatus
    conflicts: tuple[str, ...] = ()
    """The files of onnx that the patch does not fit."""
    dropped: tuple[str, ...] = ()
    """The files of onnx that the patch used to change, and no longer does."""
    carry_on: str | None = None
    """For a conflict: the command that opens a work tree for it, and that carries on once it is resolved."""
    caused_by: tuple[UpstreamCommit, ...] = ()
    """The commits of onnx that brought the conflicts."""
    by_hand: bool = False
    """It is `rebased`, and not as the tool would have done it alone."""
    settled: tuple[Settled, ...] = ()
    undecided: tuple[OpenFile, ...] = ()
    """Empty for a patch that cannot be read, or that waits for an earlier one."""
    lost_names: tuple[str, ...] = ()
    """What its added lines use, the old onnx had, and the new one lacks."""

    @property
    def is_untouched(self) -> bool:
        return self.status == "applies" and not (self.by_hand or self.dropped or self.settled)

    def sentence(self) -> str:
        outcomes = {"applies": "still applies", "rebased": "was rebased", "conflict": "**is in conflict**"}
        outcome = (
            "**was resolved by a person**, and needs a review" if self.by_hand else outcomes[self.status]
        )
        where = phrase(" with {}", names(self.conflicts, 8)) if self.conflicts else ""
        dropped = phrase(" It no longer changes {}.", names(self.dropped, 8)) if self.dropped else ""
        said = phrase(f"{{}} {outcome}{{}}.{{}}", code(self.path), where, dropped)
        causes = [phrase("Caused by {}", cause.text) for cause in self.caused_by[:5]]
        settled = [
            phrase("To review: at {} the tool {}.", code(str(region)), region.how) for region in self.settled
        ]
        return lines([said, *causes, *settled])


def conflicts_to_decide(outcomes: Iterable[PatchOutcome]) -> list[PatchConflict]:
    """One for each conflict, however many patches have it."""
    files: dict[str, OpenFile] = {}
    patches: dict[str, list[str]] = {}
    for outcome in outcomes:
        for file in outcome.undecided:
            files.setdefault(file.key, file)
            patches.setdefault(file.key, []).append(outcome.path)
    return [PatchConflict(**dict(file), patches=tuple(patches[key])) for key, file in files.items()]


def lost_name_warnings(outcomes: Iterable[PatchOutcome]) -> tuple[str, ...]:
    users: dict[tuple[str, ...], list[str]] = {}
    for outcome in outcomes:
        if outcome.lost_names:
            users.setdefault(outcome.lost_names, []).append(outcome.path)
    return tuple(
        f"The lines added by {series(paths)} use {series(lost, 8)}, which the new onnx no longer has. "
        "They may do nothing now, or break the build."
        for lost, paths in users.items()
    )


def settled_listing(outcomes: Iterable[PatchOutcome]) -> str:
    """A paragraph for a commit message."""
    listed = []
    for outcome in outcomes:
        if outcome.settled:
            listed += [f"- {outcome.path}", *(f"  {region}: {region.how}" for region in outcome.settled)]
    return "\n".join([_SETTLED_HEADING, *listed]) if listed else ""


def settled_in(message: str) -> Iterator[tuple[str, Settled]]:
    """Reads that paragraph back: each region, after the path of its patch."""
    rules = {words: rule for rule, words in _RULE_WORDS.items()}
    patch = ""
    for line in message.partition(f"{_SETTLED_HEADING}\n")[2].partition("\n\n")[0].splitlines():
        if line.startswith("- "):
            patch = line.removeprefix("- ")
        elif (found := _SETTLED_LINE.fullmatch(line)) and found["how"] in rules:
            yield patch, Settled(path=found["path"], line=int(found["line"]), rule=rules[found["how"]])
