from tests.conformance.kept_workers import kept_workers  # noqa: F401
