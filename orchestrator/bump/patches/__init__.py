"""The patches that a project applies to onnx: trying them, rebasing them, and conflicts."""
