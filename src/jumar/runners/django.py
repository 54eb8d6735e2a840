"""Django's `manage.py test`. It is built on unittest, whose probe reports its results."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jumar.runners import python, tox
from jumar.runners.protocol import TestRunner
from jumar.runners.tree import DetectedCheck, ProjectTree


class Django(TestRunner):
    name = "django"
    command = rf"(?:{python.INTERPRETER} )?(?:manage\.py|django-admin|-m django) test"
    missing_program = r"\S+: No module named '?(django)'?$|ImportError: Couldn't import (Django)\."
    probes = python.on_import("django.test.runner", "for_django.py")
    config_variables = "DJANGO"
    modules = ("django",)
    test_mode_checks = {"py": r"""["']test["'] (not )?in sys\.argv"""}

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        for folder in python.projects(tree):
            uses_pytest = re.search(r"pytest[-_]django|\[pytest]", python.settings(tree, folder))
            if "django" in tree.read(folder, "manage.py").lower() and not uses_pytest:
                yield python.check(tree, folder, "manage.py", "test", "--noinput")
            elif check := _from_tox(tree, folder):
                yield check
        if tree.has(".", "manage.py"):
            yield python.check(tree, ".", "manage.py", "test", "--noinput", guessed=True)


def _from_tox(tree: ProjectTree, folder: str) -> DetectedCheck | None:
    """Return the check of a reusable app. It has no manage.py, so only tox.ini names its settings."""
    text = tree.read(folder, "tox.ini")
    if "django" not in text.lower():
        return None
    commands, variables = tox.default_environment(text)
    env = {name: value for name, value in variables.items() if name.startswith(("DJANGO", "PYTHONPATH"))}
    checks = (python.check_from_line(tree, folder, command) for command in commands)
    return next((replace(check, env=env) for check in checks if check), None)
