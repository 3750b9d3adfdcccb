"""Stands in for `pip install --target`, which takes a second to start. It installs no dependency."""

import os
import sys
import zipfile
from pathlib import Path


def newest_wheel(requirement):
    folder = os.environ.get("PIP_FIND_LINKS")
    if folder is None:
        return None
    from packaging.requirements import Requirement
    from packaging.version import Version

    wheels = {Version(path.name.split("-")[1]): path for path in Path(folder).glob("onnx-*.whl")}
    return wheels.get(max(Requirement(requirement).specifier.filter(wheels), default=None))


if __name__ == "__main__":
    wheel = newest_wheel(sys.argv[-1])
    if wheel is None:
        sys.exit(f"ERROR: No matching distribution found for {sys.argv[-1]}")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(sys.argv[sys.argv.index("--target") + 1])
