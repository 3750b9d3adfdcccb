"""onnx's stored test data: what changed in it, whether a copy is valid, and exact copies."""
