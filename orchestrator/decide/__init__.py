"""All that waits for a person's choice, on one sheet, and the commits that record the choices."""
