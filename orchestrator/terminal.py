"""Whether there is a person to ask."""

import sys


def has_terminal() -> bool:
    """Standard input is a real console."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    if sys.platform == "win32":
        import ctypes
        import msvcrt
        from ctypes import wintypes

        # Windows calls every character device a terminal, NUL too. Only a console has a mode.
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(wintypes.DWORD())))
    return True
