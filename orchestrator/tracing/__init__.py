"""What to tell ONNX: the commits behind each failure, a reproduction, and go or no-go."""
