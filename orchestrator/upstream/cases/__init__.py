"""onnx's backend test cases: read from git or a folder, or built by an installed onnx."""
