"""Each module has a `register(app)`. A command parses, calls, and returns a `Result` for the runner."""
