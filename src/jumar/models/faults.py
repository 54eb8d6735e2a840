"""Turn an endpoint's error response into an abstention that names the cause and the fix."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from jumar.errors import Abstention
from jumar.models.cli_errors import LONGEST_WAIT, stated_wait
from jumar.models.dialects import MALFORMED, Json
from jumar.models.endpoint import Endpoint
from jumar.models.transport import Response
from jumar.text import printable, redact

QUOTED_CHARACTERS = 300

_SPENT = re.compile(
    r"insufficient.(quota|credit|balance)|credit balance|usage.limit|billing.hard.limit|per.?day", re.I
)
_OVERFLOW = re.compile(
    r"context.(length|size|window|limit)|(prompt|input) is too long|input token count.{0,40}exceeds"
    r"|too many (input )?tokens|request too large",
    re.I,
)
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|not a valid) model|model.{0,120}(not found|not exist)", re.I
)
_RESPONSES_ONLY = re.compile(
    r"/responses|responses (api|endpoint)|unsupported_api_for_model|not a chat model"
    r"|not (supported|accessible).{0,20}chat/completions|operation (is unsupported|does not work)",
    re.I,
)
_BROKEN_OFF = (  # the reasons for which a server stops a reply that it has begun
    *("error", "failed", "cancelled", "abort", "network_error", "insufficient_system_resource"),
    *("OTHER", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"),  # Gemini
)
_STOP_REASONS = ("status", "finish_reason", "finishReason")


def diagnose(endpoint: Endpoint, response: Response) -> Abstention:
    """Return the abstention for a response that holds no completion."""
    status, text = response.status, response.text[:20_000]
    if status == 200 and (error := reported_error(response)):
        status, text = _status_of(error), json.dumps(error)  # the model's own words are no evidence
    name, detail = f"{endpoint.model} at {endpoint.address}", _quote(endpoint, response)
    if status == 401 or "API_KEY_INVALID" in text:
        return _refused_key(endpoint)  # never quoted: such messages repeat part of the key
    if _quota_is_spent(status, text, retry_after(response)):
        fix = "Resume when it is renewed."
        return Abstention("quota-spent", f"The quota for {name} is spent ({detail}). {fix}")
    if status == 413 or (status >= 400 and _OVERFLOW.search(text)):
        fix = "Set `context_tokens` to the model's real size, or use a larger model."
        return Abstention("context-overflow", f"The prompt is too long for {name} ({detail}). {fix}")
    if status in (402, 429):
        fix = "Set `requests_per_minute`, or raise `retries`."
        return Abstention("rate-limited", f"Requests to {name} are rate-limited ({detail}). {fix}")
    if status == 404 or (status in (400, 403) and _NO_SUCH_MODEL.search(text)):
        fix = "Check the model's name and the base URL, which often ends in /v1."
        fix += " For the Responses API, end it in /v1/responses." * (endpoint.api == "openai")
        return Abstention("unknown-model", f"There is no model {name} ({detail}). {fix}")
    if status >= 500 or status in (408, 409):
        return Abstention("model-unavailable", f"The server of {name} failed ({detail}). Resume later.")
    if status >= 300:
        return Abstention("model-refused", f"The server of {name} refused the request ({detail}).")
    fix = f"Check that the base URL is that of an API in the {endpoint.provider} format."
    return Abstention("malformed-reply", f"The reply of {name} is not a completion ({detail}). {fix}")


def retry_after(response: Response) -> float | None:
    """Return the seconds that the server asks the client to wait, if it says."""
    value = response.headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return stated_wait(response.text[:20_000])


def reported_error(response: Response) -> Json | None:
    """Return the error in a response's body. A server that fails midway has already sent status 200."""
    with suppress(*MALFORMED):
        body = json.loads(response.text)
        places = [body, *(body.get("choices") or body.get("candidates") or [])[:1]]
        if error := next(filter(None, (place.get("error") for place in places)), None):
            return error if isinstance(error, dict) else {"message": error}
        for reason in (place.get(name) for place in places for name in _STOP_REASONS):
            if reason in _BROKEN_OFF:
                return {"message": f'the reply broke off with the reason "{reason}"'}
    return None


def needs_responses_api(endpoint: Endpoint, response: Response) -> bool:
    """Return whether a refusal of Chat Completions says that the model has only the Responses API."""
    refused = endpoint.api == "openai" and response.status in (400, 404, 405, 422)
    return refused and _RESPONSES_ONLY.search(response.text[:20_000]) is not None


def _quota_is_spent(status: int, text: str, wait: float | None) -> bool:
    if status == 402:  # with a wait, OpenRouter means that other requests hold the credit for now
        return wait is None or wait > LONGEST_WAIT
    if status in (400, 403, 429) and _SPENT.search(text):
        return True
    if wait is not None:  # Gemini words a limit per minute as a spent quota, but says how long to wait
        return status == 429 and wait > LONGEST_WAIT
    return status in (403, 429) and "quota" in text.lower() and "minute" not in text.lower()


def _refused_key(endpoint: Endpoint) -> Abstention:
    if endpoint.key:
        problem = f"refused the key in {endpoint.key_variable} (HTTP 401). Set it to a valid key"
    elif endpoint.key_variable:
        problem = f"needs a key (HTTP 401). Set {endpoint.key_variable}, or name its variable in `key_env`"
    else:
        problem = "needs a key (HTTP 401). Name the variable that holds it in `key_env`"
    return Abstention("key-refused", f"{endpoint.address} {problem}.")


def _status_of(error: Json) -> int:
    """Return the status that an error in a body stands for."""
    code = str(error.get("code"))
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    if "rate_limit" in code or _SPENT.search(json.dumps(error)):
        return 429
    return 400 if code.startswith("invalid") or _NO_SUCH_MODEL.search(code) else 502


def _quote(endpoint: Endpoint, response: Response) -> str:
    message = response.headers.get("location") or response.text
    message = str((reported_error(response) or {}).get("message") or message)
    line = quotable(endpoint, message)
    return f"HTTP {response.status}: {line}" if line else f"HTTP {response.status}"


def quotable(endpoint: Endpoint, text: str) -> str:
    """Return a server's text as one short line without secrets."""
    text = redact(text, [endpoint.key, endpoint.url.password or "", endpoint.url.query])
    return " ".join(printable(text[:QUOTED_CHARACTERS]).split()).rstrip(".")
