"""Reads the console's pages in process, as text."""

import html
import re
from urllib.parse import urlsplit

from starlette.testclient import TestClient

from jumar.console.guard import Guard
from jumar.console.server import Console


def as_read(page):
    """The words of a page, with a space between its cells and lines."""
    inline = re.sub(r"</?(a|b|code|mark|span)\b[^>]*>|<style>.*?</style>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", inline)).split())


def missing(page, *parts):
    return [part for part in parts if part not in as_read(page)]


class Reader:
    def __init__(self, project):
        guard = Guard(1234)
        self._url, self._client = urlsplit(guard.url), TestClient(Console(project, guard).application())

    def get(self, path):
        path, _, query = path.partition("?")
        answer = self._client.get(self._url._replace(path=path, query=f"{query}&{self._url.query}").geturl())
        assert answer.status_code == 200, as_read(answer.text)
        return answer.text

    def follow(self, page, label):
        """The page behind the first link with this label."""
        return self.get(html.unescape(re.search(rf'href="([^"]*)"[^>]*>{re.escape(label)}</a>', page)[1]))
