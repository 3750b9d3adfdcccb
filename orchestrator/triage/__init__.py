"""From logs to failures, and from failures to causes with an owner, a verdict and a next step."""
