"""Pipelines that run on this machine. Each run has a process of its own, which outlives the command."""
