import subprocess
import sys

import psutil
import pytest

from orchestrator.processes import end_process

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
        assert psutil.wait_procs([child], timeout=0.5)[0] or child.status() == psutil.STATUS_ZOMBIE
