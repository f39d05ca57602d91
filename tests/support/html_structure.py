"""Extracts the structure of an HTML page, so that a test can verify that text was escaped."""

import re
from html import unescape
from html.parser import HTMLParser


def parse_start_tags(html):
    """Return a (tag, attribute names) pair for each start tag in `html`."""
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, [name for name, _ in attributes]))
    parser.feed(html)
    return tags


def extract_text(html):
    """Return the text of `html`, with one space in place of each tag and each run of whitespace."""
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())
