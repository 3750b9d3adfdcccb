"""The numbers that a failure printed, under the same names for every runner."""

import math
import re

_NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?|nan|NaN)"
_SHAPE = r"[{(][\d, ]*[})]"

_PATTERNS = [
    re.compile(pattern.replace("#", _NUMBER).replace("@", _SHAPE))
    for pattern in (
        r"rtol=(?P<rtol>#), atol=(?P<atol>#)",
        r"Mismatched elements: (?P<mismatched>\d+) / (?P<elements>\d+)",
        r"\b(?P<mismatched>\d+) of (?P<elements>\d+) differ",
        r"(?:Max|Greatest) absolute difference(?: among violations)?: (?P<max_abs_diff>#)",
        r"(?:Max|Greatest) relative difference(?: among violations)?: (?P<max_rel_diff>#)",
        # These runners print one element, which need not be the worst.
        r"The difference between .* is (?P<abs_diff>#), which exceeds",
        r"evaluates to (?P<expected>#),\n.* evaluates to "
        r"(?P<actual>#), and\n.* evaluates to (?P<tolerance>#)",
        r"expected (?P<expected>#)(?: \(\w+\))?, got (?P<actual>#)",
        r"diff: (?P<abs_diff>#), tol=(?P<tolerance>#)",
        r"actual\[\d+\] ?= ?(?P<actual>#), ?expected\[\d+\] ?= ?(?P<expected>#)",
        r"Expected: +(?P<expected>#).*\n\s*Actual: +(?P<actual>#)",
        r"expected: ?<(?P<expected>#)> but was: ?<(?P<actual>#)>",
        r"Obtained: (?P<actual>#)\n\s*Expected: (?P<expected>#)(?: \u00b1 (?P<tolerance>#))?",
        r"within \S+ (?:places|delta) \((?P<abs_diff>#) difference",
        # numpy cannot know which of its two arguments is the expected one.
        r"\(shapes (?P<shapes>@, @) mismatch",
        r"shape \[(?P<expected_shape>@)\] did not match run output shape \[(?P<actual_shape>@)\]",
        r"shape mismatch, expect (?P<expected_shape>@) got (?P<actual_shape>@)",
        r"(?:Opset|domain_version of) (?P<opset>\d+)",
        r"IR version: (?P<ir_version>\d+), max supported IR version: (?P<max_ir_version>\d+)",
        r"(?:implementation|kernel) for [\w.:]+\((?P<op_version>\d+)\)",
        r"(?:exited with code|exit code|exit status):? '?(?P<exit_code>-?\d+)\b",
        r"time of (?P<limit_minutes>\d+) minutes",
        r"Timeout \(?>(?P<limit_seconds>#)s",
    )
]


def numbers_in(text: str) -> dict[str, float | str]:
    numbers: dict[str, float | str] = {}
    for pattern in _PATTERNS:
        if match := pattern.search(text):
            for name, printed in match.groupdict().items():
                if printed is not None:  # an optional group
                    numbers.setdefault(name, _value(printed[:100]))
    return numbers


def _value(printed: str) -> float | str:
    try:
        number = float(printed)
    except ValueError:
        return printed
    return number if math.isfinite(number) else str(number)  # JSON has no infinity
