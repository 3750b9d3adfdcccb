"""A package index in a folder, and wheels of an onnx that has only the code of its node tests."""

import zipfile

SCRIPTS = "onnx/backend/test/case/node/"

# The real package under another version, with the scripts of the first such package on the path.
_PACKAGE = """
import pathlib, sys
here = pathlib.Path(__file__).parent
sys.path.remove(str(here.parent))
del sys.modules["onnx"]
import onnx.backend.test.case.node
onnx.__version__, onnx.__file__ = {version!r}, __file__
onnx.backend.test.case.node.__path__ = [str(here / "backend/test/case/node")]
"""
_SCRIPT = """
import numpy as np, onnx
from onnx.backend.test.case.node import expect
x = {x}
expect(onnx.helper.make_node("{op}", ["x"], ["y"]), [x], [{y}], name="{name}")
"""


def script(op, name, y, x="np.float32([-1, 2])"):
    return _SCRIPT.format(op=op, name=name, x=x, y=y)


def open_index(folder, monkeypatch):
    """Returns a function that puts a wheel into the only place that pip and uv look in."""
    wheels = folder / "wheels"
    wheels.mkdir()
    for tool in ("PIP", "UV"):
        monkeypatch.setenv(f"{tool}_FIND_LINKS", str(wheels))

    def publish(name, version, files, needs=None):
        requirement = f"Requires-Dist: {needs}\n" if needs else ""
        about = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirement}",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(wheels / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
            for path, text in about.items():
                wheel.writestr(f"{name}-{version}.dist-info/{path}", text)

    return publish


def onnx_files(version, scripts, then=""):
    return {"onnx/__init__.py": _PACKAGE.format(version=version) + then, **scripts}


def publish_onnx(publish, version, scripts, then=""):
    publish("onnx", version, onnx_files(version, scripts, then))
