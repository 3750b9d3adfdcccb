"""The base branch: how the integration stands to it, and merging it in."""
