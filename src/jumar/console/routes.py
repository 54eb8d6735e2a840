"""The console's pages, by path."""

from collections.abc import Callable

from starlette.convertors import IntegerConvertor, register_url_convertor
from starlette.routing import compile_path

from jumar.console.request import PageRequest, Redirect, View
from jumar.console.views import actions, changes, evolution, inbox, listing, playground, runs, sketches

Handler = Callable[..., View | Redirect]


class _ShortNumber(IntegerConvertor):
    regex = "[0-9]{1,9}"  # `int` raises on thousands of digits


register_url_convertor("short", _ShortNumber())

# Path: what shows it, and what a form on it does.
PAGES: dict[str, tuple[Handler, Handler | None]] = {
    "/": (listing.show, None),
    "/start": (actions.new, actions.start),
    "/inbox": (inbox.listing, None),
    "/inbox/{decision}": (inbox.show, inbox.decide),
    "/runs/{run}": (runs.show, actions.act),
    "/runs/{run}/events": (runs.events, None),
    "/runs/{run}/receipt": (runs.receipt, None),
    "/runs/{run}/changes/{before}/{after}": (changes.change, None),
    "/runs/{run}/changes/{before}/{after}/{key}": (changes.file, None),
    "/runs/{run}/revisions/{number:short}": (runs.revision, None),
    "/runs/{run}/revisions/{number:short}/{part}": (runs.long_text, None),
    "/runs/{run}/batches/{number:short}": (evolution.batch, None),
    "/runs/{run}/batches/{number:short}/{harness}": (evolution.trace, None),
    "/runs/{run}/harnesses/{harness}": (evolution.source, None),
    "/sketches": (sketches.listing, None),
    "/sketches/{name}": (sketches.show, sketches.act),
    "/sketches/{name}/playground": (playground.show, playground.play),
    "/sketches/{name}/generations/{number:short}": (sketches.generation, None),
}


def view_at(request: PageRequest, path: str) -> View:
    """Return the page at a path that a report links to."""
    for route, (show, _) in PAGES.items():
        pattern, _format, convertors = compile_path(route)
        if found := pattern.match(path):
            view = show(request, **{name: each.convert(found[name]) for name, each in convertors.items()})
            assert isinstance(view, View)
            return view
    raise LookupError(path)
