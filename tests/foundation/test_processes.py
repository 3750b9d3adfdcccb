import subprocess
import sys

import psutil
import pytest

from orchestrator.processes import end_process
from tests.support.processes import end_processes_in, has_ended

CHILD = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(os.getpid(), flush=True)
time.sleep(60)
"""
PARENT = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CHILD!r}])"


@pytest.mark.parametrize("grace_seconds", [0, 0.1])
def test_a_child_ends_with_its_parent_even_if_it_does_not_want_to(grace_seconds):
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))

        end_process(parent, grace_seconds)

        assert parent.returncode not in (None, 0)
        assert has_ended(child, seconds=0.5)


def test_a_process_that_a_test_leaves_behind_is_found_and_ended(tmp_path):
    with subprocess.Popen([sys.executable, "-c", CHILD], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        left = psutil.Process(int(process.stdout.readline()))

        assert end_processes_in(tmp_path / "elsewhere") == []
        assert {words[-1] for words in end_processes_in(tmp_path)} == {CHILD}
        assert has_ended(left, seconds=30)
