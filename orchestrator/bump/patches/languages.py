"""As much of a file's language as merging needs: comments, names and nesting."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from orchestrator.git import glob_matches

_STRING = rb'"(?:\\.|[^"\\\n])*"'
_BRACKETS = (rb"[(\[{]", rb"[)\]}]")


@dataclass(frozen=True)
class Language:
    globs: tuple[str, ...]
    comment: bytes = rb"(?!)"
    opener: bytes = rb"(?!)"
    closer: bytes = rb"(?!)"
    """What starts and ends a block, beside brackets."""
    keyword: bytes = rb"(?!)"
    has_free_indentation: bool = False

    def code(self, text: bytes) -> bytes:
        """Without comments. Every line keeps its number."""
        pattern = rb"(%b)|%b" % (_STRING, self.comment)
        return re.sub(pattern, lambda found: found[1] or b"\n" * found[0].count(b"\n"), text)

    def tokens(self, lines: Iterable[bytes]) -> list[bytes]:
        return re.findall(rb"\w+|\S", self.code(b"".join(lines)))

    def without_prose(self, text: bytes) -> bytes:
        """Without comments, and without the strings that are sentences."""
        return re.sub(_STRING, lambda found: _variables_if_prose(found[0]), self.code(text))

    def names(self, lines: Iterable[bytes]) -> set[bytes]:
        words = set(re.findall(rb"\b[A-Za-z_]\w*", self.without_prose(b"".join(lines))))
        return {word for word in words if not re.fullmatch(self.keyword, word)}

    def nesting(self, lines: Iterable[bytes]) -> int:
        """How many more blocks and brackets the lines open than they close."""
        text = re.sub(_STRING, b"", self.code(b"".join(lines)))
        opened, closed = (
            len(re.findall(block, text, re.MULTILINE | re.IGNORECASE)) + len(re.findall(bracket, text))
            for block, bracket in zip((self.opener, self.closer), _BRACKETS, strict=True)
        )
        return opened - closed


def _variables_if_prose(string: bytes) -> bytes:
    return b" ".join(re.findall(rb"\$\{\w+\}", string)) if b" " in string else string


_CMAKE_BLOCKS = rb"(?:if|foreach|while|function|macro|block)[ \t]*\("
CMAKE = Language(
    ("**/CMakeLists.txt", "**/*.cmake", "**/*.cmake.in"),
    rb"#.*",
    rb"^[ \t]*" + _CMAKE_BLOCKS,
    rb"^[ \t]*end" + _CMAKE_BLOCKS,
    keyword=rb"[A-Z]+",
    has_free_indentation=True,
)
CPP = Language(
    ("**/*.h", "**/*.hpp", "**/*.c", "**/*.cc", "**/*.cpp", "**/*.proto", "**/*.proto3"),
    rb"//.*|/\*(?s:.*?)\*/",
    rb"^[ \t]*#[ \t]*if",
    rb"^[ \t]*#[ \t]*endif",
    has_free_indentation=True,
)
PYTHON = Language(("**/*.py", "**/*.pyi"), rb"#.*")


def language_of(path: str) -> Language:
    for language in (CMAKE, CPP, PYTHON):
        if glob_matches(path, language.globs):
            return language
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return Language((f"**/*{dot}{suffix}",))
