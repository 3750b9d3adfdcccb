"""Moves the submodule, pins, patches and opset caps to a new onnx, and checks that they agree."""
