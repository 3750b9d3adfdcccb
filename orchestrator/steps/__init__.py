"""What every step is: see "Adding a step" in docs/architecture.md."""
