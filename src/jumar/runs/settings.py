"""The one merge of flags over configured settings."""

import os
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from jumar.config import ModelSettings, Settings, is_harness
from jumar.errors import UsageError, explain
from jumar.models.endpoint import PROVIDERS, address_of

S = TypeVar("S", bound=Settings)
Flags = Mapping[str, Settings | None]
"""Settings to merge over the fields of the same names, such as `agent` and `caps`."""

_AGENT_KINDS = ("name", "command", "model")
_DEFAULT_KEYS = {variable for provider in PROVIDERS.values() for variable in provider.key_variables}
_ENDPOINT = ("base_url", "provider", "key_env")


def merge(settings: S, flags: Settings | None = None, /, **more: Any) -> S:
    """Return `settings` with the fields that `flags` sets, and those of `more`. None changes nothing.

    Flags that choose another endpoint or another kind of agent drop the configured endpoint and its key.
    """
    given = (flags.model_dump(exclude_unset=True) if flags else {}) | more
    given = {field: value for field, value in given.items() if value is not None}
    dropped = _replaced_fields(settings, given) if isinstance(settings, ModelSettings) else ()
    kept = settings.model_dump(exclude_unset=True, exclude=set(dropped))
    if dropped and "base_url" in given and getattr(settings, "key_env", None) in _DEFAULT_KEYS:
        kept["key_env"] = ""  # or the same key would come back as the provider's default
    try:
        return type(settings).model_validate(kept | given)
    except ValidationError as error:
        raise UsageError("bad-usage", explain(error)) from error


def overrides(flags: Flags, *sources: BaseModel) -> dict[str, Settings]:
    """Merge each flag over the field of its name, in the first source that has a value for it."""
    merged = {}
    for name, given in flags.items():
        if given and given.model_fields_set:
            base = next(filter(None, (getattr(source, name, None) for source in sources)), None)
            merged[name] = merge(base, given) if base else given
    return merged


def _replaced_fields(settings: ModelSettings, given: dict[str, Any]) -> tuple[str, ...]:
    """Return the configured fields that belong to the agent or the endpoint that `given` replaces."""
    configured = [kind for kind in _AGENT_KINDS if getattr(settings, kind, None)]
    # A harness goes with a model, so neither of the two replaces the other.
    is_paired = is_harness(given.get("name", getattr(settings, "name", None)))
    is_paired &= "command" not in (*given, *configured)
    replaces = any(kind in given and kind not in configured for kind in _AGENT_KINDS)
    leaves_harness = "name" in given and "name" in configured and "model" in configured
    if configured and (replaces or leaves_harness) and not is_paired:
        return (*_AGENT_KINDS, *_ENDPOINT)
    before, after = (address_of(each, os.environ) for each in (settings, settings.model_copy(update=given)))
    return _ENDPOINT if before and before != after else ()
