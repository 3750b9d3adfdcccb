"""A command parses, calls, and returns a `Result` for the runner. `app.py` lists them."""
