"""Read how a tox.ini runs the tests, so that a check can do the same without tox."""

import configparser
import re

_SUBSTITUTIONS = {
    r"\\\n\s*": " ",
    r"\{(?:posargs|env:\w+)(?::([^{}]*))?}": r"\1",  # the default, if there is one
    r"\{env_?python}": "python",
    r"\{env_?bin_?dir}/": "",
    r"\{(toxinidir|tox_root)}": ".",
    r"[ \t]+": " ",
}


def default_environment(text: str) -> tuple[list[str], dict[str, str]]:
    """Return the commands and variables of `[testenv]`. A malformed file has none, nor has a `changedir`."""
    config = configparser.RawConfigParser(strict=False)
    try:
        config.read_string(text)
    except configparser.Error:
        return [], {}
    section = dict(config["testenv"]) if config.has_section("testenv") else {}
    if {"changedir", "change_dir"} & section.keys():
        return [], {}
    assignments = _substituted(section.get("setenv") or section.get("set_env", ""))
    variables = dict(re.findall(r"(?m)^(\w+) ?= ?([^{}\n]+)$", assignments))
    return _substituted(section.get("commands", "")).splitlines(), variables


def _substituted(value: str) -> str:
    for pattern, replacement in _SUBSTITUTIONS.items():
        value = re.sub(pattern, replacement, value)
    return value
