import json

import pytest

from jumar.errors import UsageError
from jumar.integrations.settings import HOSTS, SettingsFile

FILE = ".claude/settings.json"
THEIRS = {"type": "command", "command": "make lint && jumar hook stop"}
SETTINGS = {"model": "größer", "hooks": {"Stop": [{"hooks": [THEIRS]}], "PreToolUse": []}, "env": {}}
PLAIN = json.dumps(SETTINGS, indent=2, ensure_ascii=False) + "\n"


def read(repo):
    return SettingsFile.read(repo.root, HOSTS["claude"])


@pytest.mark.parametrize(
    "text", [PLAIN, f"\ufeff{PLAIN}", PLAIN.replace("\n", "\r\n"), PLAIN.replace("  ", "\t"), PLAIN.strip()]
)
def test_a_file_comes_back_as_it_was(repo, text):
    repo.write({FILE: text})
    assert read(repo).install("'/my tools/jumar'")
    theirs, ours = read(repo).settings["hooks"]["Stop"]
    assert (theirs, ours["hooks"][0]["command"]) == ({"hooks": [THEIRS]}, "'/my tools/jumar' hook stop")
    assert not read(repo).install("jumar")
    assert read(repo).uninstall()
    assert not read(repo).uninstall()
    assert (repo.root / FILE).read_bytes() == text.encode()


def test_links_permissions_and_neighbours_in_a_group_stay(repo):
    group = {"hooks": [{"type": "command", "command": "uv run jumar hook stop"}, THEIRS]}
    repo.write({"dotfile": json.dumps({"hooks": {"Stop": [group]}}), ".claude/x": ""})
    (repo.root / "dotfile").chmod(0o600)
    (repo.root / FILE).symlink_to("../dotfile")
    read(repo).uninstall()
    assert json.loads(repo.read("dotfile")) == {"hooks": {"Stop": [{"hooks": [THEIRS]}]}}
    assert (repo.root / "dotfile").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n// mine\n"a": 1}', "line 2"),
        ('{"hooks": {}, "hooks": {}}', "twice"),
        ("[]", "object"),
        ('{"hooks": {"Stop": {}}}', "hooks.Stop"),
        ("{}".encode("utf-16"), "UTF-8"),
        ("[" * 99_999, "nested"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_cannot_be_written_back_whole_is_refused(repo, content, cause):
    repo.write({FILE: content})
    with pytest.raises(UsageError, match=cause):
        read(repo)


def test_the_commands_change_every_file_or_none(repo):
    repo.write({".gemini/settings.json": "{,}"})
    assert repo.jumar("hook", "install", *HOSTS).code == 2
    assert not (repo.root / ".claude").exists()
    repo.write({".gemini/settings.json": None})
    assert repo.jumar("hook", "install", *HOSTS).code == 0
    assert json.loads(repo.read(".gemini/settings.json"))["hooks"]["AfterAgent"] == [
        {"hooks": [{"type": "command", "command": "jumar hook stop", "timeout": 1_800_000}]}
    ]
    assert repo.jumar("hook", "uninstall").code == 0
    assert repo.git("status", "--porcelain") == ""
