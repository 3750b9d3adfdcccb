"""Runs onnx's node tests on a runtime, and says whose bug each failure is."""
