"""Whether code of onnx may run on this machine, and what it gets to see there."""

import os
import re
from fnmatch import fnmatchcase

from orchestrator.redaction import holds_secret
from orchestrator.upstream.source import Upstream

PASS_VARIABLE = "INTEGRATE_PASS_ENV"

# Secrets go by too many names to list, so this lists what Python and a runtime's providers need.
_ALLOWED = (
    "PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "TEMP", "TMP", "TMPDIR", "XDG_CACHE_HOME",
    "PYTHON*", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_*", "LD_*", "DYLD_*", "*SAN_OPTIONS",
    "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "USERNAME", "USERPROFILE", "APPDATA",
    "LOCALAPPDATA", "PROGRAMDATA", "PROGRAMFILES*", "PROCESSOR_*", "NUMBER_OF_PROCESSORS",
    "ORT_*", "ALLOW_RELEASED_ONNX_OPSET_ONLY", "OMP_*", "OPENBLAS_*", "MKL_*", "DNNL_*", "ONEDNN_*",
    "CUDA_*", "CUDNN_*", "CUBLAS_*", "NVIDIA_*", "ROCM_*", "ROCR_*", "HIP_*", "HSA_*", "MIGRAPHX_*",
    "MIOPEN_*", "INTEL_OPENVINO_DIR", "OPENVINO_*", "QNN_*", "ADSP_LIBRARY_PATH", "ASCEND_*", "XLNX_*",
    "VK_*",
)  # fmt: skip
_ONNX_ITSELF = re.compile(r"(?i)(?:https://|ssh://)?(?:[^/@]+@)?github\.com[:/]onnx/onnx(?:\.git)?/*")
_OWN_REFS = (
    "refs/tags/v*",
    *(
        f"refs/{place}/{name}"
        for place in ("heads", "remotes/origin")
        for name in ("main", "master", "rel-*")
    ),
)


def allowed_environment(*also: str) -> dict[str, str]:
    """For each process that runs code of onnx. `also` has more names, such as `CMAKE_*` for a build.

    A variable that looks like a secret is left out, even if its name is allowed.
    """
    return chosen_environment(*_ALLOWED, *also)


def chosen_environment(*names: str) -> dict[str, str]:
    """The variables with these names, and those that the user lets through. None is a secret."""
    by_user = os.environ.get(PASS_VARIABLE, "").replace(",", " ").split()
    patterns = [pattern.upper() for pattern in (*names, *by_user)]
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
        if not holds_secret(name, value)
    }


def may_run(upstream: Upstream, commit: str, *, asked: bool) -> bool:
    """Whether the code of this onnx commit may run. That of a pull request or a fork needs `asked`.

    `asked` means that the user gave a command that runs it, or agreed to a plan that says so.
    It is never true in a dry run, or while a plan is made.
    """
    return asked or _is_reviewed(upstream, commit)


def _is_reviewed(upstream: Upstream, commit: str) -> bool:
    """In a release of onnx itself, or on its main or a release branch. A local clone stands for onnx."""
    if not upstream.is_local and not _ONNX_ITSELF.fullmatch(upstream.location):
        return False
    found = upstream.repository.attempt("for-each-ref", "--count=1", f"--contains={commit}", *_OWN_REFS)
    return not found.status and bool(found.text)
