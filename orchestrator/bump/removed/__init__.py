"""What an earlier onnx had, a later one lacks, and the project still uses. `search.py` leads."""
