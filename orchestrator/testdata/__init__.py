"""onnx's stored test data: what changed in it, whether a copy is sound, and exact copies."""
