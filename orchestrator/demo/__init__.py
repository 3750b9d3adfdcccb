"""A sample onnx and runtime, made from the installed packages, for trying the tool with no account."""
