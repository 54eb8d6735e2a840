"""Resolve a model's settings to a provider, an address and a key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from jumar.config import ModelSettings
from jumar.errors import UsageError

LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


@dataclass(frozen=True)
class Provider:
    names: str  # a pattern for the start of its models' names
    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]


PROVIDERS = {
    "openai": Provider(
        r"gpt-|chatgpt-|o\d|ft:",
        "https://api.openai.com/v1",
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        ("OPENAI_API_KEY",),
    ),
    "anthropic": Provider(
        "claude-", "https://api.anthropic.com", ("ANTHROPIC_BASE_URL",), ("ANTHROPIC_API_KEY",)
    ),
    "gemini": Provider(
        "gemini-|gemma-",
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_GEMINI_BASE_URL",),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    url: SplitResult = field(repr=False)  # it may hold a password
    key: str = field(repr=False)
    key_variable: str | None  # None: this address gets no key unless `key_env` names one
    needs_key: bool
    api: str  # the provider's name, or "responses" for OpenAI's Responses API

    @property
    def address(self) -> str:
        """The URL without its password and query, which is safe to show."""
        return f"{self.url.scheme}://{self.url.netloc.rpartition('@')[2]}{self.url.path}"

    @property
    def local(self) -> bool:
        return _local(self.url)

    @property
    def official(self) -> bool:
        return _same_server(self.url, PROVIDERS[self.provider].url)


def resolve(settings: ModelSettings, environ: Mapping[str, str]) -> Endpoint:
    """Return the endpoint that `settings` name, with the key that is meant for it.

    `key_env` names the key's variable, or is empty for no key. Without it, the provider's own key goes only
    to the address in the provider's URL variable or, if that is not set, to the provider and to this machine.
    """
    name, model = _provider_and_model(settings, environ)
    provider = PROVIDERS[name]
    custom_url = environ.get(_first_set(provider.url_variables, environ), "").strip()
    url = _parse(settings.base_url or custom_url or provider.url)
    variable = settings.key_env
    if variable is None and (
        _same_server(url, custom_url or provider.url) or (_local(url) and not custom_url)
    ):
        variable = _first_set(provider.key_variables, environ)
    if variable and not re.fullmatch(r"[A-Za-z_]\w{0,63}", variable, re.ASCII):
        raise UsageError("bad-config", "`key_env` should be the name of a variable, not the key itself.")
    key = environ.get(variable or "", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError("bad-key", f"{variable} holds characters that no key has. Copy the key again.")
    needs_key = bool(settings.key_env or (variable and _same_server(url, provider.url)))
    root = url.path.removesuffix("/responses") if name == "openai" else url.path
    api = name if root == url.path else "responses"
    return Endpoint(name, model, url._replace(path=root), key, variable, needs_key, api)


def address_of(settings: ModelSettings, environ: Mapping[str, str]) -> str:
    """Return the URL that the settings send a key to, or "" if they do not say."""
    try:
        provider = PROVIDERS[_provider_and_model(settings, environ)[0]]
        default = environ.get(_first_set(provider.url_variables, environ)) or provider.url
    except UsageError:
        default = settings.provider or ""
    return (settings.base_url or default).strip().rstrip("/")


def _provider_and_model(settings: ModelSettings, environ: Mapping[str, str]) -> tuple[str, str]:
    model = (settings.model or "").strip()
    provider: str | None = settings.provider
    prefix, colon, rest = model.partition(":")
    if colon and prefix in PROVIDERS and provider in (None, prefix):
        provider, model = prefix, rest
    if not model:
        raise UsageError("no-model", "No model is named. Give --model, or set `model` in jumar.toml.")
    if provider is None:
        provider = "openai" if settings.base_url else _guess_provider(model, environ)
    if provider not in PROVIDERS:
        raise UsageError(
            "unknown-provider",
            f"Jumar cannot tell which provider serves the model {model!r}. Give the server's URL (--base-url "
            "for an agent, --solver-url and the like for other roles, or `base_url` in jumar.toml), "
            f"or put the provider first, as in openai:{model}, anthropic:{model} or gemini:{model}.",
        )
    return provider, model


def _guess_provider(model: str, environ: Mapping[str, str]) -> str:
    for name, provider in PROVIDERS.items():
        if re.match(provider.names, model):
            return name
    return "openai" if any(map(environ.get, PROVIDERS["openai"].url_variables)) else ""


def _first_set(variables: tuple[str, ...], environ: Mapping[str, str]) -> str:
    return next(filter(environ.get, variables), variables[0])


def _parse(text: str) -> SplitResult:
    try:
        url = urlsplit(text.strip())
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\x00-\x20\x7f]", text.strip()):
        raise UsageError("bad-url", "The model's base URL should look like http://localhost:11434/v1.")
    return url._replace(path=url.path.rstrip("/").removesuffix("/chat/completions"), fragment="")


def _local(url: SplitResult) -> bool:
    return LOOPBACK.fullmatch(url.hostname or "") is not None


def _same_server(url: SplitResult, other: str) -> bool:
    return f"{other}/".startswith(f"{url.scheme}://{url.netloc}/")
