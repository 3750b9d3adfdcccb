"""Writes a project's generated files without building it."""
