"""What a process in a slot is given, what it is kept from, and what is left of it afterwards."""

import pytest

from jumar.folders import cache_folder, config_folder
from jumar.workspace.environment.inherited import scrubbed
from jumar.workspace.environment.manifests import requirements
from support.environments import listing, opened, say
from support.repos import Repo
from support.sandboxes import confining_sandboxes, every_sandbox


@confining_sandboxes
@pytest.mark.parametrize("with_dependencies", [True, False])
def test_what_is_private_cannot_be_read(repo, sandbox, with_dependencies, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    repo.commit({".gitignore": ".env\n"})
    private = [repo.root / ".env", repo.root / ".git/note", config_folder() / "key", home / "notes/plan"]
    private += [cache_folder() / "slots/other/file", home / ".ssh/id", home / ".aws/credentials"]
    for path in [*private, home / "tool"]:
        Repo(path.parent).write({path.name: f"<{path.name}>"})
    read = f"cat {' '.join(map(str, private))} ~/tool 2> /dev/null"
    with opened(repo, sandbox, with_dependencies=with_dependencies, hide=["~/notes"]) as environment:
        assert say(environment, read) == "<tool>"
        assert say(environment, read, writable=[home / ".aws"]) == "<credentials><tool>"
        assert say(environment, "git log --format=%s; echo ok > $TMPDIR/a && cat $TMPDIR/a").endswith(
            "Change\nok"
        )


@every_sandbox
def test_an_agents_script_may_lie_anywhere(repo, sandbox, tmp_path):
    repo.commit({"agent.sh": "echo inside"})
    (tmp_path / "agent.sh").write_text("echo beside")
    for with_dependencies in (True, False):
        with opened(repo, sandbox, with_dependencies=with_dependencies) as environment:
            assert say(environment, f"sh {repo.root}/agent.sh; sh {tmp_path}/agent.sh") == "inside\nbeside"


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
    with opened(repo, sandbox, copy=[".env"]) as environment:
        assert say(environment, "echo $DB_URL") == ""
        assert say(environment, "echo $DB_URL$GIT_DIR_NOTE", pass_env=["*"]).endswith("localhost/db")
        assert (
            environment.sanitize("hunter2hunter2 from-the-file verbosely")
            == "[redacted] [redacted] verbosely"
        )
        root = environment.root
        paths = f"\x1b[31m{root}/a.py:1 in {root}, {environment.scratch}/b {root}2"
        assert environment.sanitize(paths) == f"a.py:1 in ., $TMPDIR/b {environment.root}2"


@every_sandbox
def test_ignored_files_are_provided_only_when_needed_or_listed(repo, sandbox):
    ignored = ["pkg/_version.py", "pkg.egg-info/PKG-INFO", "pkg/fix.py", "config/a.local", "data/big/file"]
    repo.commit({"pkg/__init__.py": "", ".gitignore": "_version.py\n*.egg-info\nfix.py\n*.local\ndata/\n"})
    repo.write({name: f"{name}\n" for name in ignored})
    with opened(repo, sandbox, copy=["config/*.local", "data", "absent"]) as environment:
        local = say(environment, f"cat {' '.join(ignored)} 2> /dev/null").split()
        assert local == [name for name in ignored if name != "pkg/fix.py"]
        say(environment, "echo harm | tee config/a.local data/big/file pkg/_version.py")
    assert [path for path in listing(environment.files) if path[0] != "."] == ["pkg", "pkg/__init__.py"]
    assert not environment.scratch.exists()


def test_taking_dependencies_away_follows_no_planted_link(repo, sandbox, tmp_path):
    repo.commit({"web/index.js": "", ".gitignore": "node_modules\n.env\n"})
    repo.write({"web/node_modules/a": "", "node_modules/a": "", ".env": ""})
    Repo(tmp_path / "victim").write({"node_modules/a": ""})
    with opened(repo, sandbox, copy=[".env"]) as environment:
        say(
            environment,
            f"for f in web node_modules .env; do rm -r $f; ln -s {tmp_path}/victim $f; done",
        )
    assert listing(tmp_path / "victim") == ["node_modules", "node_modules/a"]
    assert {path.name for path in environment.files.iterdir()} == {".git", ".gitignore", "web"}


def test_an_extension_is_provided_only_while_its_sources_are_unchanged(repo, sandbox):
    repo.commit({"pkg/fast.c": "old", ".gitignore": "*.so\n"})
    repo.write({"pkg/fast.abi3.so": ""})
    with opened(repo, sandbox, {"pkg/other.py": ""}) as environment:
        assert (environment.dependency_error, (environment.files / "pkg/fast.abi3.so").exists()) == (
            None,
            True,
        )
    with opened(repo, sandbox, {"pkg/fast.c": "new"}) as environment:
        assert (environment.dependency_error.code, (environment.files / "pkg/fast.abi3.so").exists()) == (
            "stale-extension",
            False,
        )


def test_a_failed_set_up_is_named_and_never_cached(repo, sandbox, tmp_path):
    repo.commit({"a": ""})
    setup = f"cat {tmp_path}/index > made && echo changed > a"
    with opened(repo, sandbox, setup=setup) as environment:
        assert environment.dependency_error.code == "setup-failed"
        assert "No such file" in environment.dependency_error.message
    (tmp_path / "index").write_text("up")
    with opened(repo, sandbox, setup=setup) as environment:
        assert (environment.dependency_error, say(environment, "cat made a")) == (None, "up")


def test_a_set_up_that_runs_when_needed_ignores_the_packages_of_the_docs(repo, sandbox):
    repo.commit({"requirements.txt": "a", "requirements-docs.txt": "sphinx"})

    def runs(setup, changed):
        with opened(repo, sandbox, {changed: "b"}, setup=setup, setup_when="needed") as environment:
            assert environment.dependency_error is None
            return (environment.files / "made").exists()

    assert runs("touch made", "requirements.txt")
    assert not runs("touch made", "requirements-docs.txt")
    assert runs("touch made requirements-docs.txt", "requirements-docs.txt")
    assert runs("touch made # as npm would, which the checkout never ran", "README")


def test_a_change_of_dependencies_that_the_checkout_may_not_have_installed_is_set_up(repo, sandbox):
    def runs():
        with opened(repo, sandbox, setup="touch made", setup_when="needed") as environment:
            return (environment.files / "made").exists()

    repo.commit({"requirements.txt": "a"})
    assert not runs()
    repo.write({"requirements.txt": "b"})
    assert runs()
    repo.commit()
    assert runs()


def uv_lock(**versions):
    """The project needs `a`, and its docs need `sphinx`, which needs `a` and `babel`."""
    own = (
        OWN_PACKAGE.format(1) + 'dependencies = [{name = "a"}]\ndev-dependencies.docs = [{name = "sphinx"}]\n'
    )
    needs = {"a": "", "babel": "", "sphinx": '{name = "a"}, {name = "babel"}'}
    entry = '[[package]]\nname = "{}"\nversion = "{}"\nsource = {{registry = "r"}}\ndependencies = [{}]\n'
    return own + "".join(entry.format(name, versions.get(name, 1), needs[name]) for name in needs)


POETRY_PACKAGE = '[[package]]\nname = "a"\nversion = "1"\ngroups = {}\n'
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
        ("uv.lock", uv_lock(), uv_lock(sphinx=2, babel=2), uv_lock(a=2)),
        ("poetry.lock", "", POETRY_PACKAGE.format(["docs"]), POETRY_PACKAGE.format(["docs", "main"])),
        ("pyproject.toml", "", "dependency-groups.docs = ['a']", "dependency-groups.docs-tests = ['a']"),
        ("setup.py", "", "setup(extras_require={'doc': ['a']})", "setup(extras_require={'docx': ['a']})"),
        ("setup.cfg", "", "[options.extras_require]\ndocs = a", "[options.extras_require]\ntest = a"),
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
    assert (
        requirements(name, before.encode())
        == requirements(name, same.encode())
        != requirements(name, other.encode())
    )


@pytest.mark.parametrize("content", [b"[", b"[" * 100_000, b"\xff\0", b"[1]", b"project = 1"])
@pytest.mark.parametrize("name", ["pyproject.toml", "package.json", "setup.py", "setup.cfg", "uv.lock"])
def test_a_broken_dependency_file_asks_for_nothing(name, content):
    assert not requirements(name, content)


def test_an_ignored_dependency_file_is_not_missed(repo, sandbox):
    repo.commit({".gitignore": "requirements-local.txt\n"})
    repo.write({"requirements-local.txt": "debugger\n"})
    with opened(repo, sandbox) as environment:
        assert environment.dependency_error is None


def test_a_url_keeps_its_slashes_when_it_is_redirected(repo, sandbox, monkeypatch):
    monkeypatch.setenv("DB", f"sqlite:///{repo.root}/db {repo.root}-other http://host{repo.root}")
    with opened(repo, sandbox) as environment:
        assert (
            say(environment, "echo $DB")
            == f"sqlite:///{environment.root}/db {repo.root}-other http://host{repo.root}"
        )


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_no_check_builds_on_what_an_agent_wrote_to_a_cache(repo, sandbox, tmp_path, monkeypatch):
    if not sandbox.can_overlay:
        pytest.skip("needs bubblewrap 0.10")
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    (tmp_path / "modules").mkdir()
    for name in ("agent", "check"):
        with opened(repo, sandbox, for_agent=name == "agent") as environment:
            assert say(environment, f"touch $GOMODCACHE/{name}; ls $GOMODCACHE") == name
