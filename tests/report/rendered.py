"""What GitHub would show for a piece of Markdown."""

from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags = []
        self.links = []
        self.names = []
        self.comments = []
        self.live = ""
        """The text outside code, where GitHub looks for mentions and issue numbers."""
        self.unfolded = ""
        self._open = {"code": 0, "details": 0}
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key == "href"]
        self.names += [value for key, value in attributes if key == "name"]
        if tag in self._open:
            self._open[tag] += 1

    def handle_endtag(self, tag):
        self.live += " "
        if tag in self._open:
            self._open[tag] -= 1

    def handle_data(self, data):
        self.live += "" if self._open["code"] else data
        self.unfolded += "" if self._open["details"] else data

    def handle_comment(self, data):
        self.comments.append(data)
