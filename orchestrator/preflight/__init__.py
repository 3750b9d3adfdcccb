"""The checks that need no pipeline: building onnx as the project does, and linking its kernel tables."""
