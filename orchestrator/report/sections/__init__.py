"""The parts of the report. Each turns a `Page` into a `Section`."""
