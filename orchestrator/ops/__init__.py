"""What changed in ONNX's operators, who serves each one, and what is left to do."""
