"""The steps of `integrate REF` in order, and their saved state."""
