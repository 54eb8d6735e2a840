import pytest

from jumar.models import client
from jumar.models.endpoint import PROVIDERS


@pytest.fixture(autouse=True)
def _no_real_keys_or_long_waits(monkeypatch):
    for provider in PROVIDERS.values():
        for variable in provider.key_variables + provider.url_variables:
            monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(client, "FIRST_BACKOFF", 0.001)
