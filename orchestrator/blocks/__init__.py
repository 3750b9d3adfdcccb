"""One description of a result, shown in a terminal or as Markdown. Only this package escapes text."""
