"""What a process on a stage is given, what it is kept from, and what is left of it afterwards."""

import pytest

from jumar.folders import cache_folder, config_folder
from jumar.workspace.environment.manifests import demands
from jumar.workspace.environment.variables import scrubbed
from support.repos import Repo
from support.sandboxes import confining_sandboxes, every_sandbox
from support.stages import listing, say, staged


@confining_sandboxes
@pytest.mark.parametrize("furnished", [True, False])
def test_what_is_private_cannot_be_read(repo, sandbox, furnished, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    repo.commit({".gitignore": ".env\n"})
    private = [repo.root / ".env", repo.root / ".git/note", config_folder() / "key", home / "notes/plan"]
    private += [cache_folder() / "slots/other/file", home / ".ssh/id", home / ".aws/credentials"]
    for path in [*private, home / "tool"]:
        Repo(path.parent).write({path.name: f"<{path.name}>"})
    read = f"cat {' '.join(map(str, private))} ~/tool 2> /dev/null"
    with staged(repo, sandbox, furnished=furnished, hide=["~/notes"]) as stage:
        assert say(stage, read) == "<tool>"
        assert say(stage, read, writable=[home / ".aws"]) == "<credentials><tool>"
        assert say(stage, "git log --format=%s; echo ok > $TMPDIR/a && cat $TMPDIR/a").endswith("given\nok")


@every_sandbox
def test_an_agents_script_may_lie_anywhere(repo, sandbox, tmp_path):
    repo.commit({"agent.sh": "echo inside"})
    (tmp_path / "agent.sh").write_text("echo beside")
    for furnished in (True, False):
        with staged(repo, sandbox, furnished=furnished) as stage:
            assert say(stage, f"sh {repo.root}/agent.sh; sh {tmp_path}/agent.sh") == "inside\nbeside"


@pytest.mark.parametrize(
    ("name", "value", "given"),
    [
        ("OPENAI_API_KEY", "abcdefgh", False),
        ("PGPASSWORD", "x", False),
        ("npm_config__authToken", "abcdefgh", False),
        ("DB_PASS", "abcdefgh", False),
        ("DATABASE_URL", "postgres://me:hunter2@localhost/db", False),
        ("CONNECTION", "host=localhost password=hunter2", False),
        ("ANYTHING", "ghp_" + "a" * 30, False),
        ("SSH_AUTH_SOCK", "/tmp/agent", False),
        ("GIT_DIR", "/repo/.git", False),
        ("PYTHONPYCACHEPREFIX", "/tmp/pyc", False),
        ("DATABASE_URL", "postgres://me@localhost:5432/db", True),
        ("TOKENIZERS_PARALLELISM", "maybe", True),
        ("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring", True),
        ("SKIP_AUTH", "true", True),
        ("GIT_SSL_CAINFO", "/etc/ca.pem", True),
        ("DJANGO_SETTINGS_MODULE", "site.settings", True),
    ],
)
def test_variables_are_withheld_by_name_and_by_shape(name, value, given):
    assert (name in scrubbed({name: value})) == given


def test_a_listed_secret_reaches_the_check_and_not_the_log(repo, sandbox, monkeypatch):
    repo.commit({".gitignore": ".env\n"})
    repo.write({".env": '\ufeffexport SECRET_KEY="from-the-file"\r\nDEBUG=verbosely\r\n'})
    monkeypatch.setenv("DB_URL", "postgres://me:hunter2hunter2@localhost/db")
    monkeypatch.setenv("GIT_DIR_NOTE", "outer")
    with staged(repo, sandbox, copy=[".env"]) as stage:
        assert say(stage, "echo $DB_URL") == ""
        assert say(stage, "echo $DB_URL$GIT_DIR_NOTE", pass_env=["*"]).endswith("localhost/db")
        assert stage.tidy("hunter2hunter2 from-the-file verbosely") == "[redacted] [redacted] verbosely"
        paths = f"\x1b[31m{stage.root}/a.py:1 in {stage.root}, {stage.scratch}/b {stage.root}2"
        assert stage.tidy(paths) == f"a.py:1 in ., $TMPDIR/b {stage.root}2"


@every_sandbox
def test_ignored_files_are_lent_only_when_needed_or_listed(repo, sandbox):
    ignored = ["pkg/_version.py", "pkg.egg-info/PKG-INFO", "pkg/fix.py", "config/a.local", "data/big/file"]
    repo.commit({"pkg/__init__.py": "", ".gitignore": "_version.py\n*.egg-info\nfix.py\n*.local\ndata/\n"})
    repo.write({name: f"{name}\n" for name in ignored})
    with staged(repo, sandbox, copy=["config/*.local", "data", "absent"]) as stage:
        lent = say(stage, f"cat {' '.join(ignored)} 2> /dev/null").split()
        assert lent == [name for name in ignored if name != "pkg/fix.py"]
        say(stage, "echo harm | tee config/a.local data/big/file pkg/_version.py")
    assert [path for path in listing(stage.files) if path[0] != "."] == ["pkg", "pkg/__init__.py"]
    assert not stage.scratch.exists()


def test_taking_loans_away_follows_no_planted_link(repo, sandbox, tmp_path):
    repo.commit({"web/index.js": "", ".gitignore": "node_modules\n.env\n"})
    repo.write({"web/node_modules/a": "", "node_modules/a": "", ".env": ""})
    Repo(tmp_path / "victim").write({"node_modules/a": ""})
    with staged(repo, sandbox, copy=[".env"]) as stage:
        say(
            stage,
            f"for f in web node_modules .env; do rm -r $f; ln -s {tmp_path}/victim $f; done",
        )
    assert listing(tmp_path / "victim") == ["node_modules", "node_modules/a"]
    assert {path.name for path in stage.files.iterdir()} == {".git", ".gitignore", "web"}


def test_an_extension_is_lent_only_while_its_sources_are_unchanged(repo, sandbox):
    repo.commit({"pkg/fast.c": "old", ".gitignore": "*.so\n"})
    repo.write({"pkg/fast.abi3.so": ""})
    with staged(repo, sandbox, {"pkg/other.py": ""}) as stage:
        assert (stage.unmet, (stage.files / "pkg/fast.abi3.so").exists()) == (None, True)
    with staged(repo, sandbox, {"pkg/fast.c": "new"}) as stage:
        assert (stage.unmet.code, (stage.files / "pkg/fast.abi3.so").exists()) == ("stale-extension", False)


def test_a_failed_set_up_is_named_and_never_cached(repo, sandbox, tmp_path):
    repo.commit({"a": ""})
    setup = f"cat {tmp_path}/index > made && echo changed > a"
    with staged(repo, sandbox, setup=setup) as stage:
        assert stage.unmet.code == "setup-failed"
        assert "No such file" in stage.unmet.message
    (tmp_path / "index").write_text("up")
    with staged(repo, sandbox, setup=setup) as stage:
        assert (stage.unmet, say(stage, "cat made a")) == (None, "up")


OWN_PACKAGE = '[[package]]\nname = "me"\nversion = "{}"\nsource = {{editable = "."}}\n'


@pytest.mark.parametrize(
    ("name", "before", "same", "other"),
    [
        (
            "pyproject.toml",
            '[project]\nversion = "1"\ndependencies = ["a >= 1", "b"]',
            '\ufeff[project]\r\nversion = "2"\r\ndependencies = ["B", "a>=1"]\r\n[tool.ruff]',
            '[project]\nversion = "1"\ndependencies = ["a >= 1"]',
        ),
        ("requirements.txt", "a==1\nb\n", "# pinned\r\nb\r\n\r\na==1  # why\r\n", "a==2\nb\n"),
        (
            "setup.py",
            "R = ['a']\nsetup(version='1', install_requires=R)",
            "setup(version='2', install_requires=['a'])",
            "R = ['a', 'b']\nsetup(version='1', install_requires=R)",
        ),
        ("setup.cfg", "", "[flake8]\nselect = E", "[options]\ninstall_requires =\n  a"),
        ("package.json", "", '{"version": "2", "dependencies": {}}', '{"devDependencies": {"a": "*"}}'),
        (
            "uv.lock",
            OWN_PACKAGE.format(1),
            OWN_PACKAGE.format(2),
            OWN_PACKAGE.format(1).replace("editable", "registry"),
        ),
    ],
)
def test_only_a_change_in_what_is_installed_counts(name, before, same, other):
    assert demands(name, before.encode()) == demands(name, same.encode()) != demands(name, other.encode())


@pytest.mark.parametrize("content", [b"[", b"[" * 100_000, b"\xff\0", b"[1]", b"project = 1"])
@pytest.mark.parametrize("name", ["pyproject.toml", "package.json", "setup.py", "setup.cfg", "uv.lock"])
def test_a_broken_dependency_file_asks_for_nothing(name, content):
    assert not demands(name, content)


def test_an_ignored_dependency_file_is_not_missed(repo, sandbox):
    repo.commit({".gitignore": "requirements-local.txt\n"})
    repo.write({"requirements-local.txt": "debugger\n"})
    with staged(repo, sandbox) as stage:
        assert stage.unmet is None


def test_a_url_keeps_its_slashes_when_it_is_redirected(repo, sandbox, monkeypatch):
    monkeypatch.setenv("DB", f"sqlite:///{repo.root}/db {repo.root}-other http://host{repo.root}")
    with staged(repo, sandbox) as stage:
        assert say(stage, "echo $DB") == f"sqlite:///{stage.root}/db {repo.root}-other http://host{repo.root}"


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_no_check_builds_on_what_an_agent_wrote_to_a_cache(repo, sandbox, tmp_path, monkeypatch):
    if not sandbox.can_overlay:
        pytest.skip("needs bubblewrap 0.10")
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    (tmp_path / "modules").mkdir()
    for name in ("agent", "check"):
        with staged(repo, sandbox, for_agent=name == "agent") as stage:
            assert say(stage, f"touch $GOMODCACHE/{name}; ls $GOMODCACHE") == name
