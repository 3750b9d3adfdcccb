"""The installed onnxruntime's CPU kernel registry, written as the C++ that would register it."""

import importlib
from typing import NamedTuple

from orchestrator.errors import UsageError

_FOLDER = "onnxruntime/core/providers/cpu"
_DOMAINS = {"": "kOnnxDomain", "ai.onnx.ml": "kMLDomain"}
_OPEN_END = 2**31 - 1


class Kernel(NamedTuple):
    domain: str
    start: int
    end: int
    op: str

    @property
    def _versioned(self) -> str:
        return "" if self.end == _OPEN_END else "VERSIONED_"

    @property
    def _versions(self) -> str:
        return f"{self.start}, {self.end}" if self._versioned else str(self.start)

    @property
    def class_name(self) -> str:
        arguments = f"kCpuExecutionProvider, {self.domain}, {self._versions}, {self.op}"
        return f"ONNX_OPERATOR_{self._versioned}KERNEL_CLASS_NAME({arguments})"

    @property
    def definition(self) -> str:
        arguments = f"{self.op}, {self.domain}, {self._versions}, kCpuExecutionProvider"
        return f"ONNX_OPERATOR_{self._versioned}KERNEL_EX({arguments}, KernelDefBuilder(), {self.op});"


def installed_kernels() -> list[Kernel]:
    """One per op and range. The registry has one per type as well, which the sample leaves out."""
    try:
        registry = importlib.import_module("onnxruntime.capi._pybind_state").get_all_opkernel_def()
    except (ImportError, AttributeError) as error:
        raise UsageError(
            "The demo needs onnxruntime 1.23 or later, which is not installed.",
            "Install this tool with its extra, as `onnx-integrate[onnxruntime]`.",
        ) from error
    return sorted(
        {
            Kernel(_DOMAINS[kernel.domain], kernel.version_range[0], kernel.version_range[1], kernel.op_name)
            for kernel in registry
            if kernel.provider == "CPUExecutionProvider" and kernel.domain in _DOMAINS
        }
    )


def sources(kernels: list[Kernel], *, by_letter: bool = False) -> dict[str, str]:
    """`by_letter` spreads the definitions over several files, since each edit reads its whole file again."""
    heading = (
        "// A sample, made from the kernel registry of the installed onnxruntime. It is never compiled.\n\n"
    )
    table = heading
    for domain, function in (
        ("kOnnxDomain", "RegisterOnnxOperatorKernels"),
        ("kMLDomain", "RegisterOnnxMLOperatorKernels"),
    ):
        own = [kernel for kernel in kernels if kernel.domain == domain]
        table += "".join(f"class {kernel.class_name};\n" for kernel in own)
        table += f"\nStatus {function}(KernelRegistry& kernel_registry) {{\n"
        table += "  static const BuildKernelCreateInfoFn function_table[] = {\n"
        table += "".join(f"      BuildKernelCreateInfo<{kernel.class_name}>,\n" for kernel in own)
        table += "  };\n  return Register(kernel_registry, function_table);\n}\n\n"
    definitions: dict[str, list[str]] = {} if by_letter else {"kernels": []}
    for kernel in sorted(kernels, key=lambda kernel: (kernel.op, kernel.start)):
        name = f"kernels_{kernel.op[0].lower()}" if by_letter else "kernels"
        definitions.setdefault(name, []).append(f"{kernel.definition}\n")
    files = {f"{_FOLDER}/{name}.cc": heading + "\n".join(texts) for name, texts in definitions.items()}
    return {f"{_FOLDER}/cpu_execution_provider.cc": table, **files}
