"""Runs other versions of a test on the same runtime, and remembers how they did."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

from orchestrator.cache import Cache, digest_of, digest_of_the_tool
from orchestrator.conformance import running
from orchestrator.conformance.installed import digest_of_runtime
from orchestrator.conformance.model import Cause, Result, Runtime
from orchestrator.conformance.pool import Workers
from orchestrator.conformance.suite import Suite
from orchestrator.upstream.cases import compare
from orchestrator.upstream.cases.tree import NODE, DataTree, Origin

Outcome = Literal["fixed", "fails", "cannot-run"]
_RECORDS: dict[bytes, Outcome] = {outcome.encode(): outcome for outcome in get_args(Outcome)}
_CACHE = Cache("trials")
_BY_CHANCE = (Cause.CRASH, Cause.TIMEOUT, Cause.ENVIRONMENT)
_CANNOT_RUN = (*_BY_CHANCE, Cause.UNSUPPORTED_OPSET, Cause.MISSING_KERNEL, Cause.NONDETERMINISTIC)


@dataclass
class Trials:
    workers: Workers
    runtime: Runtime
    tolerance_of: Callable[[str], compare.Tolerance]

    def outcome(self, test: str, files: Mapping[str, bytes]) -> Outcome:
        inputs = (self._fingerprint, self.tolerance_of(test), sorted(files.items()))
        if known := _CACHE.get(inputs):
            return _RECORDS[known]
        result = self._run(test, files)
        outcome = _outcome_of(result)
        if result.cause not in _BY_CHANCE:
            _CACHE.put(inputs, outcome.encode())
        return outcome

    def _run(self, test: str, files: Mapping[str, bytes]) -> Result:
        paths = {f"{NODE}{test}/{path}": content for path, content in files.items()}
        suite = Suite(DataTree(Origin(source="git", label=test), paths))
        return running.NodeRunner(suite, self.workers, self.tolerance_of, None).run([test])[0]

    @cached_property
    def _fingerprint(self) -> str:
        """Of the runtime, and of the code that judges it."""
        files = digest_of_runtime(Path(self.runtime.location))
        return digest_of(
            (self.runtime, os.environ.get("ALLOW_RELEASED_ONNX_OPSET_ONLY"), files, digest_of_the_tool())
        )


def _outcome_of(result: Result) -> Outcome:
    if result.outcome == "pass" or result.cause is Cause.TOLERANCE:
        return "fixed"
    return "cannot-run" if result.cause in _CANNOT_RUN else "fails"
