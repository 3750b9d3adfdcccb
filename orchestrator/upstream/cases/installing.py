"""Installs one version of onnx into the cache, apart from the tool's own."""

import logging
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

from orchestrator.errors import IntegrateError, ServiceError, UsageError
from orchestrator.files import cache_folder, replace_path
from orchestrator.locks import holding
from orchestrator.upstream.cases.interpreter import Interpreter, last_line

log = logging.getLogger(__name__)

WRAPPING_ML_DTYPES = "ml_dtypes<0.7"
"""With a later one, onnx builds other values for its Cast tests than it used to store."""
_INSTALL_SECONDS = 15 * 60
# pip ends with "No matching distribution" for a dead network too, so the lines before it decide.
_NETWORK_TROUBLE = re.compile(
    r"Retrying \(|Connection ?(?:Error|reset|refused)|ProxyError|SSLError|timed out|HTTP error"
    r"|Failed to (?:fetch|download)|too many 5\d\d|40[13] (?:Client )?Error",
    re.IGNORECASE,
)


def install_onnx(version: str) -> Interpreter:
    """An interpreter that imports this onnx. The user's own pip or uv settings say where it comes from."""
    wheel_tag = f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}"
    home = cache_folder() / "onnx" / f"{version}-{wheel_tag}"
    with holding(Path(f"{home}.lock")):
        if not home.is_dir():
            log.info("Installing onnx %s into %s", version, home)
            with tempfile.TemporaryDirectory(
                dir=home.parent, prefix=".installing-", ignore_cleanup_errors=True
            ) as folder:
                constraints = Path(folder, "constraints.txt").absolute()
                constraints.write_text(WRAPPING_ML_DTYPES, encoding="utf-8")
                try:
                    _install(version, Path(folder, "packages"), "--constraint", constraints.as_uri())
                except UsageError:  # this onnx may need a later one, or the index may have no other
                    _install(version, Path(folder, "packages"))
                replace_path(Path(folder, "packages"), home)
    return Interpreter(packages=home)


def _install(version: str, target: Path, *options: str) -> None:
    # A source distribution would take many minutes and a compiler.
    command = [*_installer(version), "--only-binary", ":all:", "--target", str(target.absolute())]
    try:
        done = subprocess.run(
            [*command, *options, f"onnx=={version}"], env=Interpreter().environment(), check=False,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            timeout=_INSTALL_SECONDS,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        raise _unreachable(version, f"no answer in {_INSTALL_SECONDS // 60} minutes") from None
    output = done.stdout.decode("utf-8", "replace")
    log.debug("%s", output)
    if done.returncode and (trouble := [ln for ln in output.splitlines() if _NETWORK_TROUBLE.search(ln)]):
        raise _unreachable(version, trouble[-1].strip()[:300])
    if done.returncode:
        raise _unavailable(version, last_line(done.stdout))


def _installer(version: str) -> list[str]:
    if find_spec("pip"):
        pip = [sys.executable, "-P", "-m", "pip"]
        return [*pip, "install", "--no-input", "--no-user", "--no-compile", "--disable-pip-version-check"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    raise _unavailable(version, "neither pip nor uv is here")


def _unavailable(version: str, reason: str) -> IntegrateError:
    return UsageError(
        f"The node tests of onnx {version} are not in git, so only that onnx can build them, "
        f"and it cannot be installed: {reason}.",
        "Run `pip install .` in a checkout of that onnx commit, in an environment of its own, "
        "and pass that environment's python as --onnx-python.",
    )


def _unreachable(version: str, reason: str) -> IntegrateError:
    return ServiceError(
        f"Cannot download onnx {version}, which is needed to build its node tests: {reason}.",
        "Check the network and run again, or pass --onnx-python with an interpreter that has that onnx.",
    )
