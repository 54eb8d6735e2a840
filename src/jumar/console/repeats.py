"""Makes every form safe to send twice, as a double click or a reload does."""

import re
import secrets
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jumar.console.request import Redirect, View

FIELD = "once"
_FORM = re.compile(r"""<form\b[^>]*\bmethod=["']?post\b[^>]*>""", re.IGNORECASE)
_REMEMBERED = 1000


def stamped(page: str) -> str:
    """Give the page's forms a hidden field that tells this showing of the page from any other."""
    hidden = f'<input type="hidden" name="{FIELD}" value="{secrets.token_hex(8)}">'
    return _FORM.sub(lambda form: form[0] + hidden, page)


@dataclass
class _Sending:
    lock: threading.Lock = field(default_factory=threading.Lock)
    done: Redirect | None = None


class Repeats:
    """The forms that were carried out lately, and where each led."""

    def __init__(self) -> None:
        self._sendings: dict[int, _Sending] = {}
        self._lock = threading.Lock()

    def once(self, path: str, form: Mapping[str, str], act: Callable[[], View | Redirect]) -> View | Redirect:
        """Call `act`, unless the same form was carried out before: then give the same answer again.

        A form counts as carried out when it redirects. One that failed, or only showed something, acts anew.
        """
        if FIELD not in form:
            return act()
        with self._lock:
            sending = self._sendings.setdefault(hash((path, frozenset(form.items()))), _Sending())
            if len(self._sendings) > _REMEMBERED:
                del self._sendings[next(iter(self._sendings))]
        with sending.lock:
            outcome = sending.done or act()
            if isinstance(outcome, Redirect):
                sending.done = outcome
            return outcome
