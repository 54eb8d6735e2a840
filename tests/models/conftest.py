import pytest

from jumar.models import client


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF", 0.001)
