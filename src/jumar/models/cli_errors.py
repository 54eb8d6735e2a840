"""What an agent CLI means when it complains of its model. Only its own error reports come here."""

import re
from collections.abc import Sequence
from enum import Enum

from jumar.errors import Abstention
from jumar.text import printable, redact

_QUOTED_CHARACTERS = 400
_PART_OF_A_KEY = re.compile(r"\bsk-[\w*.-]+")


class Cause(Enum):
    """With the words that show each. The first that matches decides."""

    NO_LOGIN = (
        r"not logged in|missing (credentials|environment variable)|no api keys|no_credential"
        r"|set an auth method|api.key (client option must be set|is missing)|no default model set"
    )
    LOGIN = (
        r"\b401\b|unauthori[sz]ed|unauthenticated|authentication.?(error|failed|required)|ProviderAuthError"
        r"|(incorrect|invalid).(x-)?api.key|api.key.(not valid|invalid|expired)|(log|sign) ?in again|/login"
    )
    BRIEF_LIMIT = r"per.?min|(retry|try again) in \d\d?(\.\d+)?m?s"  # Gemini words these as a spent quota
    QUOTA = (
        r"\b402\b|quota|(usage|spend(ing)?|weekly|session).?limit|hit your .{0,20}limit|billing"
        r"|credit balance|insufficient.(credit|balance)|out of (credits|extra usage)"
    )
    RATE_LIMIT = r"\b429\b|rate.?limit|too many requests"
    OVERFLOW = r"context.?(length|window)|prompt is too long"
    OTHER = r""


def cause_of(complaint: str) -> Cause:
    return next(cause for cause in Cause if re.search(cause.value, complaint, re.IGNORECASE))


def abstention(who: str, errors: Sequence[str], login: str) -> Abstention:
    """For the most telling of the complaints. `login` is the sentence that says how to log in."""
    complaint = min(reversed(errors), key=lambda text: list(Cause).index(cause_of(text)))
    said = _PART_OF_A_KEY.sub("[redacted]", " ".join(printable(redact(complaint)).split()))
    said = said[:_QUOTED_CHARACTERS].rstrip(".")
    match cause_of(complaint):
        case Cause.NO_LOGIN | Cause.LOGIN:
            return Abstention("login-failed", f"{who} could not log in ({said}). {login}")
        case Cause.QUOTA:
            fix = "Resume when it is renewed, or give --wait-for-quota."
            return Abstention("quota-spent", f"The quota of {who} is spent ({said}). {fix}")
        case Cause.BRIEF_LIMIT | Cause.RATE_LIMIT:
            return Abstention("rate-limited", f"{who} is rate-limited ({said}). Resume later.")
        case Cause.OVERFLOW:
            return Abstention("context-overflow", f"The prompt is too long for {who} ({said}).")
        case Cause.OTHER:
            return Abstention("agent-failed", f"{who} could not work ({said}). Mend that, then resume.")
