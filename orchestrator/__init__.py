"""Bring a new ONNX release into a project that consumes it."""

__version__ = "0.2.0"
