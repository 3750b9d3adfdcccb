"""A wheel built from the sdist works away from the source tree."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.repos import checkout

ROOT = Path(__file__).parents[2]


def test_the_wheel_carries_its_playbooks_and_config(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", ROOT],
        check=True,
        capture_output=True,
    )
    (wheel,) = Path("dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("site")
    repo = checkout(tmp_path / "runtime", "a" * 40)
    program = (
        "from orchestrator.files import shipped_file; print(shipped_file('playbooks'), flush=True)\n"
        "from orchestrator.cli.app import main; main()"
    )

    done = subprocess.run(
        [sys.executable, "-c", program, "init"],
        cwd=repo,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )

    assert Path(done.stdout.splitlines()[0]).is_relative_to(tmp_path / "site")
    assert "aiinfra" in (repo / "pipelines.toml").read_text(encoding="utf-8")
