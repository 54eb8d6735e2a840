"""The first `jumar.toml` of a repository."""

import tomlkit

from jumar.config import Config


def starter_config(config: Config) -> str:
    document = tomlkit.document()
    document.add(tomlkit.comment("Jumar admits a change only when every check below passes on it."))
    document.add("version", config.version)
    if environment := config.environment.model_dump(by_alias=True, exclude_defaults=True):
        document.add("environment", environment)
    checks = [
        check.model_dump(exclude_defaults=True) | {"timeout": int(check.timeout)} for check in config.checks
    ]
    document.add("check", checks)
    return tomlkit.dumps(document)
