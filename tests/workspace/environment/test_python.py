"""Real installs by pip and uv: the tests of a candidate import the candidate, and nothing else."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from jumar.errors import Abstention
from support.environments import opened, say, shell
from support.repos import Repo
from support.sandboxes import every_sandbox

TOOLS = Path(sys.executable).parent
PROJECT = (
    '[project]\nname = "fees"\nversion = "1"\ndependencies = []\n[project.scripts]\nfees = "fees:main"\n'
)
SETUPTOOLS = '[build-system]\nrequires = []\nbuild-backend = "setuptools.build_meta"\n'
UV_BUILD = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
PIP = f"{sys.executable} -m pip --python $VENV/bin/python install -q --no-index --no-build-isolation"
UV = f"{TOOLS}/uv pip install -q --offline --no-cache --no-build-isolation --python $VENV"

# Name: the folder of the package, the build system, the environment's place, and the install command.
INSTALLS = {
    "pip-finder": ("fees", SETUPTOOLS, ".venv", f"{PIP} -e ."),
    "pip-pth-outside": ("src/fees", SETUPTOOLS, "../outside", f"{PIP} -e ."),
    "uv-finder-outside": ("fees", SETUPTOOLS, "../outside", f"{UV} -e ."),
    "uv-strict": ("src/fees", SETUPTOOLS, "env", f"{UV} -e . -C editable_mode=strict"),
    "uv-sync": ("src/fees", UV_BUILD, ".venv", f"{TOOLS}/uv sync -q --offline --no-cache"),
    "uv-copy": ("src/fees", UV_BUILD, ".venv", f"{TOOLS}/uv sync -q --offline --no-cache --no-editable"),
}


def module(word):
    return f"def main():\n    print({word!r})\n"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    made = {}

    def installed(name):
        package, backend, place, command = INSTALLS[name]
        if name not in made:
            files = {"pyproject.toml": PROJECT + backend, f"{package}/__init__.py": module("original")}
            ignored = {".gitignore": ".venv/\nenv/\nbuild/\n*.egg-info/\n"}
            repo = Repo.create(tmp_path_factory.mktemp("python") / "my project", files | ignored)
            builders = sysconfig.get_path("purelib")
            command = f"{sys.executable} -m venv --without-pip $VENV && {command}"
            shell(command, repo.root, VENV=place, PYTHONPATH=builders, VIRTUAL_ENV="")
            repo.commit()
            made[name] = repo
        return made[name], (made[name].root / place).resolve(), f"{package}/__init__.py"

    return installed


def activate(virtualenv, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(virtualenv))
    monkeypatch.setenv("PATH", f"{virtualenv}/bin:{os.environ['PATH']}")


@every_sandbox
@pytest.mark.parametrize("name", INSTALLS)
def test_every_way_to_start_python_imports_the_candidate(installed, sandbox, name, monkeypatch):
    repo, virtualenv, source = installed(name)
    with opened(repo, sandbox, {source: module("candidate")}) as environment:
        assert say(environment, [str(virtualenv / "bin/fees")]) == "candidate"
        assert say(environment, f'cd / && . "{virtualenv}/bin/activate" && fees') == "candidate"
        activate(virtualenv, monkeypatch)
        assert say(environment, "cd / && python -c 'import fees; fees.main()'") == "candidate"
        if name != "uv-copy":
            assert say(environment, "python -I -c 'import fees; fees.main()'") == "candidate"
        shutil.rmtree((environment.files / source).parent)
        said = say(environment, "fees")
        assert "ModuleNotFoundError" in said or "ImportError" in said


@every_sandbox
def test_uv_run_uses_the_environment_and_no_installer_harms_it(installed, sandbox):
    repo, _, source = installed("uv-sync")
    with opened(repo, sandbox, {source: module("candidate")}) as environment:
        assert say(environment, "uv run -q --offline fees") == "candidate"
        say(
            environment,
            "uv sync --offline --reinstall; uv pip uninstall fees; rm -r .venv/lib/*/site-packages/*",
        )
    with opened(repo, sandbox) as environment:
        assert say(environment, ".venv/bin/fees") == "original"


@every_sandbox
def test_the_checkouts_path_leads_to_the_candidate(repo, sandbox, monkeypatch, tmp_path):
    repo.commit({"lib/fees.py": module("original"), "lib/gone.py": ""})
    (tmp_path / "alias").symlink_to(repo.root)
    call = "import fees; fees.main()"
    insert = f"import sys; sys.path.insert(0, '{repo.root}/lib')"
    changes = {"lib/fees.py": module("candidate"), "lib/gone.py": None, "a.py": f"{insert}; import gone"}
    with opened(repo, sandbox, changes) as environment:
        assert say(environment, f"cd {repo.root}/lib && python -c '{call}'") == "candidate"
        assert say(environment, f"cd {tmp_path}/alias/lib && python -c '{call}'") == "candidate"
        assert "ModuleNotFoundError" in say(environment, "python a.py")
        monkeypatch.setenv("PYTHONPATH", f"{repo.root}/lib")
        assert say(environment, f"python -c '{call}'") == "candidate"


def test_a_script_that_names_the_checkout_is_an_abstention_without_a_mount(repo, sandbox):
    repo.commit({"check.sh": f"cd {repo.root} && make\n", "Makefile": f"# as in {repo.root}\nall:\n"})
    with opened(repo, sandbox) as environment:
        environment.confirm_origin(environment.launch(["make"]))
        with pytest.raises(Abstention, match=r"check\.sh names the checkout"):
            environment.confirm_origin(environment.launch(["sh", "-c", "sh check.sh"]))


def test_an_editable_install_outside_any_virtual_environment(repo, sandbox, monkeypatch, tmp_path):
    repo.commit({"src/fees.py": module("original")})
    base = {"userbase": str(tmp_path / "user")}
    site = Path(sysconfig.get_path("purelib", sysconfig.get_preferred_scheme("user"), base))
    Repo(site).write({"fees.pth": f"{repo.root}/src\n"})
    monkeypatch.setenv("PYTHONUSERBASE", base["userbase"])
    monkeypatch.setenv("PATH", f"{sys.base_prefix}/bin:{os.defpath}")
    with opened(repo, sandbox, {"src/fees.py": module("candidate")}) as environment:
        assert say(environment, "python3 -c 'import fees; fees.main()'") == "candidate"
        environment.confirm_origin(
            environment.launch(["sh", "-c", "PYTHONPATH=lib:$PYTHONPATH python3 -m pytest"])
        )
        with pytest.raises(Abstention, match="could import the original"):
            environment.confirm_origin(environment.launch(["sh", "-c", "PYTHONPATH=lib python3 -m pytest"]))


def test_an_edit_within_the_same_second_is_seen(repo, sandbox):
    repo.commit({"a.py": "", "sitecustomize.py": "print('theirs')"})
    edit = (
        "for n in 1 2; do echo \"print($n)\" > a.py; touch -t 202001010000 a.py; python -c 'import a'; done"
    )
    with opened(repo, sandbox) as environment:
        assert say(environment, edit) == "1\n2"
        assert say(environment, "python -c ''", env={"PYTHONPATH": "."}) == "theirs"


@every_sandbox
@pytest.mark.parametrize("name", ["uv-sync", "pip-pth-outside"])
def test_a_new_dependency_gets_a_private_environment(installed, sandbox, name, monkeypatch, tmp_path):
    repo, virtualenv, source = installed(name)
    activate(virtualenv, monkeypatch)
    extra = {"pyproject.toml": f'[project]\nname = "extra"\nversion = "1"\n{UV_BUILD}'}
    Repo(tmp_path / "extra").write(extra | {"src/extra/__init__.py": ""})
    setup = "uv pip install -q --offline -r requirements.txt && date +%N$$ > .venv-stamp"
    adding = {"requirements.txt": f"{tmp_path}/extra\n"}
    with opened(repo, sandbox, adding) as environment:
        assert environment.dependency_error.code == "dependencies-changed"
    stamps = set()
    for word in ("first", "second"):
        with opened(
            repo, sandbox, adding | {source: "import extra\n" + module(word)}, setup=setup
        ) as environment:
            assert environment.dependency_error is None
            assert say(environment, "fees") == word
            stamps.add(say(environment, "cat .venv-stamp"))
    assert len(stamps) == 1
    with opened(repo, sandbox, {"requirements.txt": "\n"}, setup=setup) as environment:
        assert "ModuleNotFoundError" in say(environment, "python -c 'import extra'")
    assert not list(virtualenv.glob("lib/*/site-packages/extra"))


@every_sandbox
def test_a_package_that_the_candidate_drops_cannot_be_imported(repo, sandbox):
    repo.commit({".gitignore": ".venv/\n", "requirements.txt": "Old_Lib==1\nkept\n"})
    shell(f"{sys.executable} -m venv --without-pip .venv", repo.root)
    (site,) = repo.root.glob(".venv/lib/*/site-packages")
    for package, name in {"old_lib": "old", "kept": "kept", "by_hand": "by_hand"}.items():
        Repo(site).write({f"{package}-1.dist-info/RECORD": f"{name}.py,,\n", f"{name}.py": ""})
    with opened(repo, sandbox, {"requirements.txt": "kept\n"}, setup="true") as environment:
        assert "No module named 'old'" in say(environment, ".venv/bin/python -c 'import kept, by_hand, old'")


def test_an_environment_that_pipenv_keeps_is_active_and_redirected(installed, sandbox, monkeypatch):
    repo, virtualenv, source = installed("uv-finder-outside")
    (virtualenv / ".project").write_text(str(repo.root))
    repo.write({"Pipfile": ""})
    monkeypatch.setenv("WORKON_HOME", str(virtualenv.parent))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    with opened(repo, sandbox, {source: module("candidate")}) as environment:
        assert say(environment, '"$VIRTUAL_ENV/bin/python" -I -c "import fees; fees.main()"') == "candidate"
