"""Installs one version of onnx into the cache, apart from the tool's own."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

from orchestrator.errors import IntegrateError, ServiceError, UsageError
from orchestrator.files import cache_folder, remove_folder, replace_path
from orchestrator.locks import holding
from orchestrator.redaction import TOKEN_VARIABLES
from orchestrator.upstream.cases.interpreter import Interpreter, last_line

log = logging.getLogger(__name__)

WRAPPING_ML_DTYPES = "ml_dtypes<0.7"
"""With a later one, onnx builds other values for its Cast tests than it used to store."""
_CONTENTS = "integrate-contents.json"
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
        if not _is_whole(home):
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
                list_contents(Path(folder, "packages"))
                remove_folder(home)
                replace_path(Path(folder, "packages"), home)
    return Interpreter(packages=home)


def list_contents(packages: Path) -> None:
    """Marks an installation as whole. Compiled files are left out, since Python writes them again."""
    files = (path for path in packages.rglob("*") if path.is_file() and path.suffix != ".pyc")
    sizes = {path.relative_to(packages).as_posix(): path.stat().st_size for path in files}
    (packages / _CONTENTS).write_text(json.dumps(sizes), encoding="utf-8")


def _is_whole(packages: Path) -> bool:
    """A cleaner of old files leaves folders. Then onnx would have fewer tests, or the tool's own load."""
    try:
        sizes = json.loads((packages / _CONTENTS).read_bytes())
        return all((packages / path).stat().st_size == size for path, size in sizes.items())
    except (OSError, ValueError):
        return False


def _install(version: str, target: Path, *options: str) -> None:
    # Installing a wheel runs none of its code, so pip may see the user's proxy and index logins.
    # A source distribution would run code, and take many minutes and a compiler.
    env = {name: value for name, value in os.environ.items() if name not in TOKEN_VARIABLES}
    env.pop("PYTHONPATH", None)  # it may lead into the checkout
    command = [*_installer(version), "--only-binary", ":all:", "--target", str(target.absolute())]
    try:
        done = subprocess.run(
            [*command, *options, f"onnx=={version}"], env=env, check=False,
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
