"""Real npm and cargo: dependencies are in place, cannot be harmed, and carry nothing between candidates."""

import json
import os
import shutil

import pytest

from support.environments import listing, opened, say, shell
from support.repos import Repo
from support.sandboxes import every_sandbox

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
REQUIRE = "['core', 'dep', '../../node_modules/dep'].map(require).join()"
SHOW = f'cd packages/app && node -p "{REQUIRE}"'


def package(name, version="1.0.0", **fields):
    return json.dumps({"name": name, "version": version, **fields})


@pytest.fixture(scope="session")
def monorepo(tmp_path_factory):
    """Two versions of one package, so that npm must nest a `node_modules`."""
    top = tmp_path_factory.mktemp("npm").resolve()
    for n in "12":
        Repo(top / n / "package").write(
            {"package.json": package("dep", f"{n}.0.0"), "index.js": f"module.exports = {n}"}
        )
        shell(f"tar czf ../dep{n}.tgz package", top / n)
    repo = Repo(top / "repo")
    repo.write(
        {
            ".gitignore": "node_modules/\n",
            "package.json": package(
                "top", workspaces=["packages/*"], dependencies={"dep": f"file:{top}/dep1.tgz"}
            ),
            "packages/core/package.json": package("core"),
            "packages/core/index.js": "module.exports = 'original'",
            "packages/app/package.json": package(
                "app", dependencies={"core": "1", "dep": f"file:{top}/dep2.tgz"}
            ),
        }
    )
    shell("git init -q && npm install --offline --no-audit", repo.root, npm_config_cache=str(top / "cache"))
    shell("git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm Start", repo.root)
    (repo.root / "node_modules/linked").symlink_to(repo.root / "packages/core")
    return repo


@needs_npm
@every_sandbox
def test_workspaces_resolve_to_the_candidate_and_no_change_lasts(monorepo, sandbox):
    with opened(monorepo, sandbox, {"packages/core/index.js": "module.exports = 'candidate'"}) as environment:
        assert say(environment, SHOW) == "candidate,2,1"
        assert say(environment, "cat node_modules/linked/index.js").endswith("'candidate'")
        assert (
            say(
                environment,
                "mkdir node_modules/.cache && echo 'module.exports = 9' > node_modules/dep/index.js",
            )
            == ""
        )
    assert not [path for path in listing(environment.files) if "node_modules" in path]
    with opened(monorepo, sandbox) as environment:
        assert say(environment, f"test ! -e node_modules/.cache && {SHOW}") == "original,2,1"


@needs_npm
@every_sandbox
def test_npm_ci_works_and_spares_the_users_folder(monorepo, sandbox):
    with opened(monorepo, sandbox) as environment:
        said = say(environment, f"npm ci --offline --no-audit --silent && {SHOW}")
        assert said == "original,2,1"


@needs_npm
def test_a_workspaces_dependencies_count_and_its_version_does_not(monorepo, sandbox):
    with opened(monorepo, sandbox, {"packages/core/package.json": package("core", "2.0.0")}) as environment:
        assert environment.dependency_error is None
    adding = {"packages/core/package.json": package("core", dependencies={"other": "1"})}
    with opened(monorepo, sandbox, adding) as environment:
        assert "packages/core/package.json" in environment.dependency_error.message


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_cargo_never_reuses_the_projects_own_build(repo, sandbox):
    def program(word):
        return {"src/main.rs": f'fn main() {{ println!("{word}"); }}'}

    repo.commit(
        {"Cargo.toml": '[package]\nname = "fees"\nversion = "1.0.0"\nedition = "2021"\n'} | program("one")
    )
    for word in ("one", "two"):
        with opened(repo, sandbox, program(word)) as environment:
            os.utime(environment.files / "src/main.rs", (1e9, 1e9))
            assert (environment.files / "target/debug/deps").exists() == (word == "two")
            assert say(environment, "cargo run -q --offline") == word
        assert not (environment.files / "target").exists()
