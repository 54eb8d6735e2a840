"""HTML from templates. Every value is escaped, and stripped of what could disguise it."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jumar.console.charts import BarsLayout, ChartLayout, GraphLayout
from jumar.console.diffs.drawing import FILES_PER_PAGE, draw_patch
from jumar.console.diffs.painting import visible
from jumar.console.fields import label_of, plain
from jumar.console.request import View
from jumar.sketch.cases.case import shown
from jumar.text import clip, count, last_line, printable, some
from jumar.usage import cost

Linker = Callable[..., str]


def render(view: View, link: Linker | None, **frame: Any) -> str:
    """Render a page. `link` makes the URL of a path. Without one, the page has no links and no forms."""
    return _environment().get_template(view.template).render(view.values, link=link, **frame)


def prepare_run_page() -> None:
    """Compile the templates of a run's page, which would otherwise double the time of its first showing."""
    for name in ("run", "actions", "review", "diff", "blocks", "attempts"):
        _environment().get_template(f"{name}.html")


def style_sheets() -> str:
    """Return every style sheet as one, for a page that must need nothing else. The shared one is first."""
    files = Path(__file__).with_name("static").glob("*.css")
    ordered = sorted(files, key=lambda file: (file.stem != "console", file.stem))
    return "".join(file.read_text(encoding="utf-8") for file in ordered)


def shortened(text: str, limit: int) -> str:
    """Return the text on one line of at most `limit` characters. It ends at a word, if one ends near."""
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    end = line.rfind(" ", limit * 4 // 5, limit)
    return f"{line[: end if end > 0 else limit - 1]}…"


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _json(value: object, indent: int | None = None) -> str:
    """Return JSON that `printable` leaves unchanged, since a form may send it back as a person's answer."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return text if printable(text) == text else json.dumps(value, indent=indent)


def _shown(value: object) -> str:
    text = shown(value)
    return text if printable(text) == text else _json(value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("jumar.console"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "cost": cost,
        "count": count,
        "last_line": last_line,
        "FILES_PER_PAGE": FILES_PER_PAGE,
        "BarsLayout": BarsLayout,
        "ChartLayout": ChartLayout,
        "GraphLayout": GraphLayout,
    }
    environment.filters |= {"clip": clip, "some": some, "draw_patch": draw_patch, "visible": visible}
    environment.filters["truncate"] = shortened  # Jinja's own drops a long word, or text without spaces
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters |= {"json": _json, "shown": _shown, "plain": plain, "label": label_of}
    environment.filters["when"] = lambda moment: f"{moment.astimezone():%b %d, %H:%M}"
    environment.filters["percent"] = lambda share: f"{share:.0%}"
    return environment
