"""Bring a new ONNX release into a project that consumes it."""

__version__ = "0.1.0"
