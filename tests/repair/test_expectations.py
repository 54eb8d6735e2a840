"""The table of old and new expectations, and the goal's kind, wherever a run is shown."""

import html
import re

from click.testing import CliRunner

from jumar import AgentSettings, Project
from jumar.cli import jumar
from jumar.integrations.summary import summary_of
from support.pages import Reader

TEST = 'from tag import tag\n\n\ndef test_tag():\n    assert tag() == "<b>|[red]"\n'
ROW = r'test_tag.py::test_tag\s+tag\(\) == "<b>\|\[red\]"\s+tag\(\) == "<i>\|\[red\]"'


def test_every_front_end_draws_the_table_as_text(repo, monkeypatch):
    repo.commit({"tag.py": 'def tag():\n    return "<b>|[red]"\n', "test_tag.py": TEST})
    monkeypatch.chdir(repo.root)
    monkeypatch.setenv("COLUMNS", "200")
    agent = AgentSettings(command="sed -i 's/<b>/<i>/' tag.py test_tag.py")
    with Project.open(repo.root) as project:
        limits = {"max_revisions": 1, "reruns": 0, "kind": "feature"}
        result = project.run("Use italics", agent, checks=["python -m pytest -q"], **limits)
        status, inbox = (CliRunner().invoke(jumar, [command]).stdout for command in ("status", "inbox"))
        summary = summary_of(project.report(), "enforce")
        paths = (f"/runs/{result.run}", f"/inbox/{result.details['decision']}")
        pages = list(map(Reader(project).get, paths))
    texts = [html.unescape(re.sub("<[^>]*>", " ", page)) for page in pages]
    assert [bool(re.search(ROW, text)) for text in (status, inbox, summary, *texts)] == [True] * 5
    assert re.search(r"Kind\s+feature", status)
