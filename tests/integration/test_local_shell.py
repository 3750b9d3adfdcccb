"""A `command` of several lines, in this machine's own shell."""

import os
import subprocess
import sys

import pytest

from orchestrator.pipelines.local.shell import for_the_shell

FAIL = f'"{sys.executable}" -c "exit(3)"'
ANYWHERE = [
    ("echo a\nexit 1", 1, "a"),
    ("echo a\r\n\r\necho b", 0, "a b"),
    (f"echo a\n{FAIL}\necho b", 3, "a"),
    (f"echo a\n{FAIL}", 3, "a"),
    (f"{FAIL} && {FAIL}\necho b", 3, ""),
    (f'mkdir sub\ncd sub\n"{sys.executable}" -c "import os; print(os.getcwd()[-3:])"', 0, "sub"),
]
IN_SH = [
    ("false; echo a", 0, "a"),
    ("A=a\n# it's a comment\necho $A \\\n  b", 0, "a b"),
    ("false ||\n  echo a |\n  cat\necho b", 0, "a b"),
    ("if false\nthen\n  echo a\nelse\n  echo b\nfi\necho c", 0, "b c"),
    (f"for n in a b; do\n  echo $n\n  {FAIL}\n  echo c\ndone", 3, "a"),
    ("cat <<END\na\nb\nEND\necho 'c\nd'", 0, "a b c d"),
    ("case a in\n  a)\n    echo a\n    ;;\nesac\nf()\n{\n  echo b\n}\nf", 0, "a b"),
    (f"set +e\n{FAIL}\ncode=$?\necho a\nexit $code", 3, "a"),
    ("echo a &\nwait\n! true\necho b", 1, "a"),
]
IN_CMD = [
    ("set A=a\nrem a comment (\necho %A% ^\n  b", 0, "a b"),
    ("if 1==2 (\n  echo a\n) else (\n  echo b\n)\necho c", 0, "b c"),
    (f"for %%n in (a b) do (\n  echo %%n\n  {FAIL}\n  echo c\n)\necho d", 3, "a"),
    ("echo @echo a> build.bat\nbuild.bat\necho b\nexit /b 4", 4, "a b"),
    ("echo @exit /b 5 > build.bat\nbuild.bat\necho b", 5, ""),
    (f'"{sys.executable}" -c "exit(-1)"\necho b', 1, ""),
]


@pytest.mark.parametrize(("command", "code", "printed"), ANYWHERE + (IN_CMD if os.name == "nt" else IN_SH))
def test_lines_run_until_one_fails(tmp_path, command, code, printed):
    scripts = tmp_path / "my scripts"
    scripts.mkdir()
    done = subprocess.run(for_the_shell(command, scripts), shell=True, capture_output=True, check=False)
    assert done.stdout.decode().split() == printed.split()
    # cmd does not always pass on the exact code.
    assert bool(done.returncode) == bool(code) if os.name == "nt" else done.returncode == code
