"""Language models behind one small protocol, and the cache of their replies."""

import os
from pathlib import Path

from jumar.config import ModelSettings
from jumar.models.protocol import Completion, Model, Query

__all__ = ["Completion", "Model", "Query", "open_model"]


def open_model(settings: ModelSettings, cache: Path | None) -> Model:
    """The model that `settings` names. `cache` is the file for its replies. Nothing is contacted yet."""
    from jumar.models.cache import CachedModel
    from jumar.models.client import HttpModel
    from jumar.models.endpoint import resolve

    endpoint = resolve(settings, os.environ)
    model = HttpModel(endpoint, settings)
    if cache is None or not settings.cache:
        return model
    return CachedModel(model, cache, identity=[endpoint.provider, endpoint.address, settings.reply_tokens])
