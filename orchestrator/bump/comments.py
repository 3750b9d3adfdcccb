"""Blanks the comments of any source file. Offsets stay."""

import re

from orchestrator.bump.sources import Language, SourceFile
from orchestrator.cpp.comments import blank, blank_comments

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_DOCSTRING = r"""^[ \t]*[rRuU]?(?:\"\"\".*?\"\"\"|'''.*?''')"""
_LONG_STRING = r"""\"\"\".*?\"\"\"|'''.*?'''"""
_WRAPPED_VALUE = rf"[(\[,\\]\n[ \t]*[rRuU]?(?:{_LONG_STRING})"
"""It starts its line as a docstring does."""
_COMMENTS = {
    Language.PYTHON: rf"(?P<comment>{_DOCSTRING}|#[^\n]*)|{_WRAPPED_VALUE}|{_LONG_STRING}|{_QUOTED}",
    Language.CMAKE: r'(?P<comment>#\[(=*)\[.*?\]\2\]|#[^\n]*)|"(?:[^"\\]|\\.)*"|\\.',
    Language.SCRIPT: rf"(?P<comment><#.*?#>|(?<!\S)#[^\n]*|^[ \t]*(?i:@?rem |::|//)[^\n]*)|{_QUOTED}",
    Language.BATCH: r"(?P<comment>^[ \t]*(?i:@?rem\b|::)[^\n]*)",
    Language.XML: r"(?P<comment><!--.*?-->)",
}


def without_comments(file: SourceFile) -> str:
    """A docstring is a comment too."""
    if file.language not in _COMMENTS:
        return blank_comments(file.text)
    pattern = re.compile(_COMMENTS[file.language], re.DOTALL | re.MULTILINE)
    return pattern.sub(lambda found: blank(found[0]) if found["comment"] else found[0], file.text)
