"""The docs agree with the code."""

import ast
import re

import pytest

from jumar.cli.reference import reference
from jumar.config import Config, parse_toml
from support.repos import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
TAKE_A_CODE = {"Reason", "UsageError", "Abstention", "Escalation", "Rejection", "GitFailed", "TooLarge"}


def test_the_command_reference_is_current():
    assert (PROJECT / "docs/cli.md").read_text() == reference(), "run `make docs`"


def test_every_reason_code_is_listed():
    calls = (
        node
        for file in (PROJECT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in TAKE_A_CODE and node.args
    )
    codes = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    listed = set(re.findall(r"`([a-z-]+)`", (PROJECT / "docs/reasons.md").read_text()))
    assert len(codes) > 50
    assert sorted(codes - listed) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    targets = [link.partition("#")[0] for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)]
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_examples_of_config_are_valid():
    examples = re.findall(r"```toml\n(.*?)```", (PROJECT / "docs/configuration.md").read_text(), re.DOTALL)
    assert all(parse_toml(Config, example.encode(), "example").checks for example in examples[:2])
