"""Rewrites HTML so that it holds only what a reader sees, and of that nothing private."""

import html
import re
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser

from markupsafe import Markup

from jumar.runs.private import WITHHELD, Private

_Attributes = Sequence[tuple[str, str | None]]

# Controls, code, what loads from elsewhere, and the tooltips of SVG.
_DROPPED = re.compile("button|input|select|textarea|script|style|template|iframe|img|link|object|title|desc")
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
# Any other attribute could hold text that nobody sees before they share the file.
_KEPT = re.compile(
    "class|role|open|scope|colspan|rowspan|dir|lang|tabindex|aria-hidden|max|value"
    "|viewbox|width|height|[cr]?[xy][12]?|d[xy]?|r|points|transform|text-anchor"
)


def shareable(page: str, private: Private) -> Markup:
    """Return the page without controls, tooltips, links and private text.

    An element with `hidden` or `data-private` is left out. One with `data-file="PATH"` is emptied if that
    file is withheld. Text is searched as it reads, so neither escaping nor colouring can disguise it.
    """
    parsed = _Page(private)
    parsed.feed(page)
    parsed.close()
    pairs = zip(parsed.tags, private.blanked(parsed.texts), strict=True)
    return Markup("".join(tags + html.escape(text, quote=False) for tags, text in pairs))


class _Page(HTMLParser):
    """Splits a page into `texts`, each with the `tags` that come before it."""

    def __init__(self, private: Private) -> None:
        super().__init__()
        self.tags, self.texts = [""], [""]
        self._private = private
        self._skipped: list[str] = []  # the element that is being left out, once for each that is open

    def handle_starttag(self, tag: str, attrs: _Attributes, closed: bool = False) -> None:
        given, opens = dict(attrs), not (closed or _VOID.fullmatch(tag))
        if self._skipped:
            self._skipped += [tag] if opens and tag == self._skipped[0] else []
        elif _DROPPED.fullmatch(tag) or given.keys() & {"hidden", "data-private"}:
            self._skipped = [tag] if opens else []
        elif self._private.is_withheld(path := given.get("data-file") or ""):
            self._add('<p class="quiet">', f"{path} {WITHHELD}")
            self._add("</p>")
            self._skipped = [tag] if opens else []
        elif tag != "form":
            self._add(f"<{tag}{''.join(self._kept(tag, attrs))}{'/' * closed}>")

    def handle_startendtag(self, tag: str, attrs: _Attributes) -> None:
        self.handle_starttag(tag, attrs, closed=True)

    def handle_endtag(self, tag: str) -> None:
        if self._skipped:
            self._skipped = self._skipped[1:] if tag == self._skipped[0] else self._skipped
        elif tag != "form":
            self._add(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        if not self._skipped:
            self.texts[-1] += data

    def _add(self, tag: str, text: str = "") -> None:
        self.tags.append(tag)
        self.texts.append(text)

    def _kept(self, tag: str, attrs: _Attributes) -> Iterator[str]:
        for name, value in ((name, value or "") for name, value in attrs):
            is_number = name.startswith("data-") and (value.isdigit() or not value)  # for the style sheet
            if (_KEPT.fullmatch(name) or is_number) and not self._private.has_secret(value):
                yield f' {name}="{html.escape(value)}"'
