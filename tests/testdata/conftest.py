from tests.conformance.kept_workers import kept_workers  # noqa: F401
from tests.testdata.kept_builds import kept_builds  # noqa: F401
