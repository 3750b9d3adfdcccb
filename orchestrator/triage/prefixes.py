"""Strips the timestamps, colours and prefixes that services and build tools add to a line."""

import re

# Some consoles and log viewers spell the escape character out.
_COLOUR = re.compile(r"(?:\x1b|\^\[|\u241b)(?:\[[0-?]*[ -/]*[@-~]|\(B)|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_PREFIXES = re.compile(
    r"""
    [\ufeff\ufffd]*
    (?:(?:[^\t]{1,200}\t[^\t]{1,200}\t\ufeff?)?           # job and step, from `gh run view --log`
       \[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?:\ |$)
      |\[\d\d:\d\d:\d\d(?:\.\d+)?\](?:\ |$)
      |[^\t]{1,200}\t(?:UNKNOWN\ STEP|Run\ [^\t]{1,200})\t  # the later lines of a message have no time
    )*
    (?P<flag>\#\#\[error\]|::error(?:\ [^:]*)?::|\#\#vso\[task\.logissue\ type=error[^\]]*\])?
    (?:[\w.-]+\ :\ (?=ERROR|Traceback|FAIL|npm\ |fatal:))?   # PowerShell, on the first line of standard error
    (?:(?P<command>\#\d+)\ \d+\.\d+(?:\ |$))?                  # docker build
    (?:\ {0,6}\d{1,4}(?::\d+)?>(?!\ ))?                   # MSBuild
    (?:(?P<stream>\d{1,5}):(?:\ |$))?                       # ctest --verbose
    """,
    re.VERBOSE,
)


def strip_prefixes(raw: bytes) -> tuple[str, str, bool]:
    """The text, the ctest test or docker command that wrote it, and whether the service calls it an error."""
    text = raw.decode("utf-8", "replace").replace("\u00a0", " ")  # pasted from a web page
    if "\x1b" in text or "^[" in text or "\u241b" in text:
        text = _COLOUR.sub("", text)
    prefixes = _PREFIXES.match(text)
    assert prefixes  # every part is optional
    return (
        text[prefixes.end() :].rstrip(),
        prefixes["stream"] or prefixes["command"] or "",
        bool(prefixes["flag"]),
    )
