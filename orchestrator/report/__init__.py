"""The report as text, and its homes: a GitHub issue or a file."""
