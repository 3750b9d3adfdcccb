"""Setting up: `init` writes a config, and `doctor` tries it."""
