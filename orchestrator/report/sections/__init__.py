"""One module per part of the report. Each turns a `Page` into blocks of Markdown."""
