"""One module per part of the report. Each has a `section` function that turns a `Page` into a block."""
