"""onnx at a commit: refs, versions, schemas, archives and test cases."""
