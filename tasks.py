"""`python tasks.py demo`, `test` or `lint`, in a virtual environment that it sets up. `make` runs this."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / os.environ.get("VENV", ".venv")
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")


def run(command: str, *more: str) -> None:
    program, *arguments = [*command.split(), *more]
    print(program, *arguments, flush=True)
    if code := subprocess.call([BIN / program, *arguments], cwd=ROOT):
        sys.exit(code)


def install(extra: str) -> None:
    """Again only after pyproject.toml has changed."""
    stamp = VENV / f".{extra}"
    if stamp.exists() and stamp.stat().st_mtime >= (ROOT / "pyproject.toml").stat().st_mtime:
        return
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run(f"python -m pip install --quiet --editable .[{extra}]")
    stamp.touch()


def demo() -> None:
    install("onnxruntime")
    run("integrate demo")


def lint() -> None:
    install("dev")
    run("ruff check .")
    run("ruff format --check .")
    run("mypy")
    run("mypy --platform win32 --cache-dir .mypy_cache/win32")
    run("lint-imports --no-cache --no-logo")
    workflows = [*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("docs/examples/*-workflow.yml")]
    run("check-jsonschema --builtin-schema vendor.github-workflows", *map(str, workflows))
    run(
        "check-jsonschema --builtin-schema vendor.azure-pipelines --regex-variant nonunicode",
        "docs/examples/azure-pipeline.yml",
    )


def test() -> None:
    lint()
    # Where Python may not write bytecode, each process that a test starts would compile the source again.
    run("python -m compileall -q orchestrator")
    run("python -m pytest -q -n auto --dist worksteal")


if __name__ == "__main__":
    tasks = {"demo": demo, "test": test, "lint": lint}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    tasks[parser.parse_args().task]()
