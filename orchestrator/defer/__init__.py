"""The decision to merge without an op, and the test skips that it needs."""
