"""`python tasks.py TASK`, in a virtual environment that it sets up. `make` runs this."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / os.environ.get("VENV", ".venv")
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
MEMORY_DISK = Path("/dev/shm")
BYTES_FOR_TESTS = 8 * 10**9


def run(command: str, *more: str) -> None:
    program, *arguments = [*command.split(), *more]
    print(program, *arguments, flush=True)
    if subprocess.call([BIN / program, *arguments], cwd=ROOT):
        sys.exit(f"Failed: {command}")


def run_together(commands: list[str]) -> list[subprocess.CompletedProcess[bytes]]:
    """One on each core. All run, even after one has failed."""

    def capture(command: str) -> subprocess.CompletedProcess[bytes]:
        program, *arguments = command.split()
        return subprocess.run(
            [BIN / program, *arguments],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(capture, commands))


def show(results: list[subprocess.CompletedProcess[bytes]]) -> None:
    """Prints the output of each command in one piece, and exits if any failed."""
    failed = []
    for result in results:
        program, *arguments = result.args
        command = " ".join([program.name, *arguments])
        print(command, flush=True)
        sys.stdout.buffer.write(result.stdout)
        sys.stdout.flush()
        if result.returncode:
            failed.append(command)
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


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


def run_linters() -> list[subprocess.CompletedProcess[bytes]]:
    workflows = [*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("docs/examples/*-workflow.yml")]
    workflow_names = " ".join(str(path.relative_to(ROOT)) for path in workflows)
    pipeline = "docs/examples/azure-pipeline.yml"
    check_schema = "check-jsonschema --builtin-schema"
    return run_together(
        [
            "ruff check .",
            "ruff format --check .",
            "mypy",
            "mypy --platform win32 --cache-dir .mypy_cache/win32",
            "lint-imports --no-cache --no-logo",
            f"{check_schema} vendor.github-workflows {workflow_names}",
            f"{check_schema} vendor.azure-pipelines --regex-variant nonunicode {pipeline}",
        ]
    )


def lint() -> None:
    install("dev")
    show(run_linters())


def memory_disk_fits() -> bool:
    """Git hooks must be able to run there. A folder that the user chose comes first."""
    if sys.platform != "linux" or "TMPDIR" in os.environ or not os.access(MEMORY_DISK, os.W_OK):
        return False
    runs_programs = not os.statvfs(MEMORY_DISK).f_flag & os.ST_NOEXEC
    return runs_programs and shutil.disk_usage(MEMORY_DISK).free > BYTES_FOR_TESTS


def pytest(*options: str) -> None:
    # Where Python may not write bytecode, each process that a test starts would compile the source again.
    run("python -m compileall -q -j 0 orchestrator")
    command = "python -m pytest -q -n auto --dist worksteal"
    if not memory_disk_fits():
        run(command, *options)
        return
    # The tests make thousands of git repositories, and a slow disk can double their time.
    with tempfile.TemporaryDirectory(prefix="integrate-", dir=MEMORY_DISK) as folder:
        os.environ["TMPDIR"] = folder
        run(command, *options)


def lower_thread_priority() -> None:
    """What the thread starts inherits it. On other systems this call would slow the tests down as well."""
    if sys.platform == "linux":
        os.nice(19)


def test() -> None:
    """The linters run beside the tests, in the time that those spend waiting."""
    install("dev")
    with ThreadPoolExecutor(1, initializer=lower_thread_priority) as background:
        linting = background.submit(run_linters)
        try:
            pytest()
        finally:
            show(linting.result())


def quick() -> None:
    install("dev")
    pytest("-m", "quick")


def docs() -> None:
    """Writes the manual's output blocks and JSON keys again."""
    install("dev")
    run("python -m pytest -q --update-docs tests/docs/test_worked_release.py tests/docs/test_json_keys.py")


if __name__ == "__main__":
    tasks = {"demo": demo, "test": test, "quick": quick, "lint": lint, "docs": docs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    tasks[parser.parse_args().task]()
