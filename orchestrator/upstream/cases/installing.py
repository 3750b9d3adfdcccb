"""Installs onnx's wheels into the cache, apart from the tool's own onnx, and asks which are published."""

import logging
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from orchestrator.cache import Cache, digest_of
from orchestrator.errors import IntegrateError, ServiceError, UsageError
from orchestrator.files import cache_folder
from orchestrator.redaction import TOKEN_VARIABLES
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
_PUBLISHED = Cache("published")


class InstallError(IntegrateError):
    def __init__(self, cause: str, next_step: str, *, reason: str) -> None:
        super().__init__(cause, next_step)
        self.reason = reason
        """The installer's own words."""


class NoWheelError(InstallError, UsageError):
    """The package index has no such wheel for this Python, or there is no installer."""


class NoIndexError(InstallError, ServiceError):
    """The package index cannot be reached."""


def install_onnx(version: str) -> Interpreter:
    """An interpreter that imports this onnx. The user's own pip or uv settings say where it comes from."""

    def fill(packages: Path) -> None:
        log.info("Installing onnx %s into %s", version, cache_folder())
        with tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as folder:
            constraints = Path(folder, "constraints.txt").absolute()
            constraints.write_text(WRAPPING_ML_DTYPES, encoding="utf-8")
            try:
                _install(f"=={version}", packages, "--constraint", constraints.as_uri())
            except NoWheelError:  # this onnx may need a later ml_dtypes, or the index may have no other
                _install(f"=={version}", packages)
        _PUBLISHED.put((version, installer_settings()), b"yes")

    return Interpreter(packages=cached_packages(version, fill))


def cached_packages(version: str, fill: Callable[[Path], object]) -> Path:
    """The folder with this onnx and its dependencies, for this Python."""
    return Cache("onnx").folder((version, sys.implementation.cache_tag, sysconfig.get_platform()), fill)


def is_published(version: str) -> bool:
    """Whether pip finds this version's wheel. Raises `ServiceError` if the index cannot be asked."""
    question = version, installer_settings()
    if _PUBLISHED.get(question) is None:
        if newest_published(f"=={version}") is None:
            return False
        _PUBLISHED.put(question, b"yes")
    return True


def newest_published(specifier: str) -> str | None:
    """The version that `pip install onnx<specifier>` takes. pip and uv tell it alike only by installing."""
    log.info("Asking the package index for onnx%s", specifier)
    with tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as folder:
        try:
            _install(specifier, Path(folder), "--no-deps")
        except NoWheelError:
            return None
        return next((found.version for found in metadata.distributions(name="onnx", path=[folder])), None)


def installer_settings() -> str:
    """Changes with the variables that say where pip and uv look. They can hold logins, so it is a hash."""
    names = [name for name in os.environ if re.fullmatch(r"(?i)PIP_.*|UV_.*|.*_PROXY", name)]
    return digest_of([(name, os.environ[name]) for name in sorted(names)])


def _install(specifier: str, target: Path, *options: str) -> None:
    version = specifier.removeprefix("==")
    # Installing a wheel runs none of its code, so pip may see the user's proxy and index logins.
    # A source distribution would run code, and take many minutes and a compiler.
    env = {name: value for name, value in os.environ.items() if name not in TOKEN_VARIABLES}
    env.pop("PYTHONPATH", None)  # it may lead into the checkout
    command = [*_installer(version), "--only-binary", ":all:", "--target", str(target.absolute())]
    try:
        done = subprocess.run(
            [*command, *options, f"onnx{specifier}"], env=env, check=False,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            timeout=_INSTALL_SECONDS,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        raise _unreachable(version, f"no answer in {_INSTALL_SECONDS // 60} minutes") from None
    output = done.stdout.decode("utf-8", "replace")
    log.debug("%s", output)
    if done.returncode:
        trouble = [line for line in output.splitlines() if _NETWORK_TROUBLE.search(line)]
        if trouble:
            raise _unreachable(version, trouble[-1].strip()[:300])
        raise _unavailable(version, last_line(done.stdout))


def _installer(version: str) -> list[str]:
    if find_spec("pip"):
        pip = [sys.executable, "-P", "-m", "pip"]
        return [*pip, "install", "--no-input", "--no-user", "--no-compile", "--disable-pip-version-check"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    raise _unavailable(version, "neither pip nor uv is here")


def _unavailable(version: str, reason: str) -> IntegrateError:
    return NoWheelError(
        f"The node tests of onnx {version} are not in git, so only that onnx can build them, "
        f"and it cannot be installed: {reason}.",
        "Run `pip install .` in a checkout of that onnx commit, in an environment of its own, "
        "and pass that environment's python as --onnx-python.",
        reason=reason,
    )


def _unreachable(version: str, reason: str) -> IntegrateError:
    return NoIndexError(
        f"Cannot download onnx {version}, which is needed to build its node tests: {reason}.",
        "Check the network and run again, or pass --onnx-python with an interpreter that has that onnx.",
        reason=reason,
    )
