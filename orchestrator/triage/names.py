"""One spelling for a test, whichever runner printed it, and the op that it tests."""

import re
from collections.abc import Iterable
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

_INSIDE_A_NAME = [
    re.compile(pattern)
    for pattern in (
        r"\(.*\"(test_[\w-]+)\"",  # xunit: TestPreTrainedModels(opsetDir: "...", modelName: "test_dft")
        r"ModelTest\.Run/\w*?(?:opset\d+|node|simple|converted|operator)_(test_\w+)_model$",  # and its file
        r"(?:opset_?\d+|node|simple|converted|operator)[/\\_]+(test_[\w-]+)",  # a folder, in mocha and gtest
        r"^\w+/\w+\.\w+/(?:\w*?_)?(test_\w+)$",  # gtest: ModelTests/ModelTest.Run/cpu_test_dft
    )
]
_A_WORD_OF_A_NAME = re.compile(r"(?<=[ \[/\\])test_[\w-]+")
_DEVICE = re.compile(r"_(?:cpu|cuda)$")
_MAY_RUN_ONNX_TESTS = re.compile(r"(?i)^$|node|backend|model")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SCHEMA = re.compile(r"class ONNX_\w*SCHEMA_CLASS_NAME\(\s*(?:\w+,\s*)?\d+,\s*(\w+)\)")
_TEST_SUFFIX = re.compile(r"(?:Op(?:erator)?s?)?Tests?$")

# The words that ONNX's test names put before the op, and the ops that they abbreviate.
_LEADING_WORDS = re.compile(
    r"^(?:ai_onnx_ml|basic|simple|training|operator|nesterov"
    r"|(?:edge|negative|reflect|wrap|constant)(?=_pad))_"
)
_SHORT_NAMES = {
    "batchnorm": "BatchNormalization",
    "instancenorm": "InstanceNormalization",
    "layernorm": "LayerNormalization",
    "greaterequal": "GreaterOrEqual",
    "lessequal": "LessOrEqual",
    "l1normalization": "LpNormalization",
    "l2normalization": "LpNormalization",
    "mvn": "MeanVarianceNormalization",
    "nllloss": "NegativeLogLikelihoodLoss",
    "sce": "SoftmaxCrossEntropyLoss",
    "strnormalizer": "StringNormalizer",
    "tril": "Trilu",
    "triu": "Trilu",
}


class Names:
    def __init__(self, op_names: Iterable[str] = ()) -> None:
        self._given = tuple(op_names)

    def identify(self, printed: str, suite: str = "", *, ran_a_model: bool = False) -> tuple[str, str | None]:
        """The test's name and its op. `test_max_threads` is no test of Max, so a name alone is not enough."""
        for pattern in _INSIDE_A_NAME:
            if inside := pattern.search(printed):
                return inside[1], self._op_of_onnx_test(inside[1])
        for word in _A_WORD_OF_A_NAME.findall(printed):
            if op := self._op_of_onnx_test(word):
                return _DEVICE.sub("", word), op
        if not printed.startswith("test_"):
            return printed, self._op_of_class(printed, ran_a_model)
        is_onnx = suite == "onnx" or "OnnxBackend" in suite
        may_be_onnx = _DEVICE.search(printed) or (ran_a_model and _MAY_RUN_ONNX_TESTS.search(suite))
        op = self._op_of_onnx_test(printed) if is_onnx or may_be_onnx else None
        return _DEVICE.sub("", printed) if is_onnx or op else printed, op

    def _op_of_onnx_test(self, test: str) -> str | None:
        return self._longest_prefix(_LEADING_WORDS.sub("", test.removeprefix("test_")))

    def _op_of_class(self, printed: str, ran_a_model: bool) -> str | None:
        """`LoopTest.Nested`, or `SignalOpsTest.DFTFloat`."""
        if not (parts := re.fullmatch(r"(?:\w+/)?([A-Za-z]\w*)(?:/\d+)?\.(\w+)(?:/\w+)?", printed)):
            return None
        of_suite = self._ops.get(_TEST_SUFFIX.sub("", parts[1]).replace("_", "").lower())
        is_of_ops = ran_a_model or re.search(r"Op(?:erator)?s?Test", parts[1])
        return of_suite or (self._longest_prefix(parts[2]) if is_of_ops else None)

    def _longest_prefix(self, name: str) -> str | None:
        words = [word.lower() for word in _WORDS.findall(name)[:8]]
        prefixes = ("".join(words[:count]) for count in range(len(words), 0, -1))
        return next((self._ops[prefix] for prefix in prefixes if prefix in self._ops), None)

    @cached_property
    def _ops(self) -> dict[str, str]:
        return _SHORT_NAMES | {name.lower(): name for name in self._given or _installed_ops()}


@cache
def _installed_ops() -> frozenset[str]:
    """From the headers that the wheel ships, since importing onnx takes longer than reading a large log."""
    spec = find_spec("onnx")
    headers = Path(spec.origin).parent.glob("defs/operator_sets*.h") if spec and spec.origin else ()
    if names := {name for header in headers for name in _SCHEMA.findall(header.read_text(encoding="utf-8"))}:
        return frozenset(names)
    from onnx.defs import get_all_schemas

    return frozenset(schema.name for schema in get_all_schemas())
