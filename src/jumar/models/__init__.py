"""Language models behind one protocol, with a cache of their replies."""

import os
from collections.abc import Callable
from pathlib import Path

from jumar.config import ModelSettings
from jumar.models.protocol import Completion, Model, Query, Wrapper

__all__ = ["Completion", "Model", "Query", "Wrapper", "open_model"]


def open_model(
    settings: ModelSettings, cache: Path | None, paid: Callable[[Model], Model] = lambda model: model
) -> Model:
    """Return the model that `settings` name, without contacting it.

    `cache` is the file for its replies. `paid` wraps only the calls that miss the cache, as a budget must.
    """
    from jumar.models.cache import CachedModel
    from jumar.models.client import HttpModel
    from jumar.models.codex import CodexModel, is_codex
    from jumar.models.endpoint import resolve
    from jumar.models.quota import QuotaWaitingModel

    model: Model
    if is_codex(settings):
        model, identity = CodexModel(settings), list[object](["codex"])
    else:
        endpoint = resolve(settings, os.environ)
        model = HttpModel(endpoint, settings)
        identity = [endpoint.provider, endpoint.address, settings.reply_tokens]
    model = paid(QuotaWaitingModel(model, settings.wait_for_quota) if settings.wait_for_quota else model)
    if cache is None or not settings.cache:
        return model
    return CachedModel(model, cache, identity)
