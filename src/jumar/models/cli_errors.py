"""Classify the errors that an agent CLI reports about its model."""

import re
from collections.abc import Sequence
from enum import Enum

from jumar.errors import Abstention
from jumar.text import printable, redact

LONGEST_WAIT = 120  # seconds; a server that asks for more has a quota, not a rate limit

_QUOTED_CHARACTERS = 400
_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|mil|[smhd])[a-z]*"
_WAIT = re.compile(
    rf"(?:(?:resets?|retry|try again) (?:in|after) |retryDelay\W{{1,8}})((?:{_AMOUNT}[, ]*)+)", re.IGNORECASE
)
_KEY_FRAGMENT = re.compile(r"\bsk-[\w*.-]+")


class Cause(Enum):
    """A kind of error. Each value is the pattern that recognises it, and the first match wins."""

    NO_LOGIN = (
        r"not logged in|missing (credentials|environment variable)|no api keys|no_credential"
        r"|set an auth method|api.key (client option must be set|is missing)|no default model set"
    )
    LOGIN = (
        r"\b401\b|unauthori[sz]ed|unauthenticated|authentication.?(error|failed|required)|ProviderAuthError"
        r"|(incorrect|invalid).(x-)?api.key|api.key.(not valid|invalid|expired)|(log|sign) ?in again|/login"
    )
    MINUTE_LIMIT = r"per.?min|in.flight.(\w+.)?budget"  # worded as a spent quota; so is any short wait
    QUOTA = (
        r"\b402\b|quota|(usage|spend(ing)?|weekly|session).?limit|hit your .{0,20}limit|billing"
        r"|credit balance|insufficient.(credit|balance)|out of (credits|extra usage)"
    )
    RATE_LIMIT = r"\b429\b|rate.?limit|too many requests"
    OVERFLOW = r"context.?(length|window)|prompt is too long"
    OUTAGE = r"time.?out|timed out|connection|overloaded|unavailable|server.?error|bad.?gateway|\b5[02]\d\b"
    OTHER = r""


def cause_of(error: str) -> Cause:
    cause = next(cause for cause in Cause if re.search(cause.value, error, re.IGNORECASE))
    wait = stated_wait(error)
    is_brief = cause in (Cause.QUOTA, Cause.RATE_LIMIT) and wait is not None and wait <= LONGEST_WAIT
    return Cause.MINUTE_LIMIT if is_brief else cause


def stated_wait(error: str) -> float | None:
    """Return the longest wait, in seconds, that a message names, as in "will reset after 1m30s"."""
    waits = (re.findall(_AMOUNT, found[1].lower()) for found in _WAIT.finditer(error))
    return max((sum(float(number) * _SECONDS[unit] for number, unit in wait) for wait in waits), default=None)


def abstention(name: str, errors: Sequence[str], login: str) -> Abstention:
    """Return the abstention for the error whose cause ranks first. `login` says how to log in."""
    error = min(reversed(errors), key=lambda text: list(Cause).index(cause_of(text)))
    detail = _KEY_FRAGMENT.sub("[redacted]", " ".join(printable(redact(error)).split()))
    detail = detail[:_QUOTED_CHARACTERS].rstrip(".")
    match cause_of(error):
        case Cause.NO_LOGIN | Cause.LOGIN:
            return Abstention("login-failed", f"{name} could not log in ({detail}). {login}")
        case Cause.QUOTA:
            fix = "Resume when it is renewed. In a terminal, `--wait-for-quota` waits for that."
            return Abstention("quota-spent", f"The quota of {name} is spent ({detail}). {fix}")
        case Cause.MINUTE_LIMIT | Cause.RATE_LIMIT:
            return Abstention("rate-limited", f"{name} is rate-limited ({detail}). Resume later.")
        case Cause.OVERFLOW:
            return Abstention("context-overflow", f"The prompt is too long for {name} ({detail}).")
        case Cause.OUTAGE:
            return Abstention(
                "agent-failed", f"{name} got no answer from its model ({detail}). Resume later."
            )
        case Cause.OTHER:
            return Abstention("agent-failed", f"{name} failed ({detail}). Fix that, then resume.")
