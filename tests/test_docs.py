"""The docs agree with the code."""

import ast
import re
import runpy

import pytest

from jumar.config import Config, parse_toml
from jumar.errors import ManualTurn
from support.repos import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
CLASS_VARIABLES = {"cls", "halt"}  # the variables through which the source calls an error's class
COMPUTED_CODES = {"f'bad-{kind.noun}s'": {"bad-cases", "bad-tasks"}, "kind": {"docs", "chore", "refactor"}}


def test_the_command_reference_is_current():
    reference = runpy.run_path(PROJECT / "docs/cli_reference.py")["reference"]
    assert (PROJECT / "docs/cli.md").read_text() == reference(), "run `make docs`"


def code_positions(nodes):
    """Return each class and function that takes a reason code, with the position of that argument."""
    bases = {
        (node.name, ast.unparse(base))
        for node in nodes
        if isinstance(node, ast.ClassDef)
        for base in node.bases
    }
    positions = {"Reason": 0, "JumarError": 0}
    while derived := {name for name, base in bases if base in positions} - positions.keys():
        positions |= dict.fromkeys(derived, 0)
    for function in filter(wraps_a_code, nodes):
        parameters = [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
        positions[function.name] = parameters.index("code")
    return positions


def wraps_a_code(node):
    """Return whether this is a function that makes a reason or an error from its parameter `code`."""
    takes = isinstance(node, ast.FunctionDef) and "code" in [each.arg for each in node.args.args]
    return takes and node.name != "__init__" and re.search(r"(Reason|raise \w+)\(code, ", ast.unparse(node))


def codes_in_source():
    nodes = [
        node for file in (PROJECT / "src").rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    ]
    positions = code_positions(nodes)
    del positions["ManualTurn"]  # it has one code, and takes none
    signatures = " ".join(ast.unparse(function.args) for function in filter(wraps_a_code, nodes))
    codes = set(re.findall(r"\bcode: str='(.*?)'", signatures)) | {ManualTurn.CODE}
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = ast.unparse(call.func).removeprefix("self.").removeprefix("run.")
        by_keyword = [keyword.value for keyword in call.keywords if keyword.arg == "code"]
        match by_keyword + call.args[positions.get(name, 0) :]:
            case [ast.Constant(str(code)), _, *_] if name in CLASS_VARIABLES:
                codes.add(code)
            case [ast.Constant(code), *_] if name in positions:
                codes.add(code)
            case [ast.Attribute(attr="code") | ast.Name("code"), *_]:
                pass  # it passes on a code that is written elsewhere
            case [computed, *_] if name in positions:
                codes |= COMPUTED_CODES.get(ast.unparse(computed), {ast.unparse(computed)})
    return codes


def test_the_source_and_the_docs_have_the_same_reason_codes():
    page, codes = (PROJECT / "docs/reasons.md").read_text(), codes_in_source()
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    assert sorted(codes - set(re.findall(r"`([a-z-]+)`", page))) == []
    assert sorted(set(re.findall(r"`([a-z-]+)`", first_cells)) - codes) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    targets = [link.partition("#")[0] for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)]
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_examples_of_config_are_valid():
    examples = re.findall(r"```toml\n(.*?)```", (PROJECT / "docs/configuration.md").read_text(), re.DOTALL)
    assert all(parse_toml(Config, example.encode(), "example").checks for example in examples[:2])
