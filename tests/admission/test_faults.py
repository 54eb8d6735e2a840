import json
import sys
from dataclasses import replace

import pytest

from jumar import AgentSettings, Project
from jumar.admission.faults.failure import Failure
from jumar.admission.faults.machine import denied_path, failed_download, is_pretended, missing_package
from jumar.admission.faults.omissions import IgnoredPath
from jumar.admission.faults.programs import absent_program
from jumar.admission.results import CheckResult
from jumar.config import CheckSettings, EnvironmentSettings
from jumar.runners.tree import ProjectTree
from jumar.sandbox import Access, sandbox_problems
from jumar.workspace.environment import inherited
from support.repos import Repo

URL = "postgresql://shop:hunter2hunter2@db.invalid/shop"
PYTHON = f"{sys.executable} -IS"


def start(tmp_path, check, ignored=None, config="", sandbox="process", files=None):
    """Return a repository whose one check is a shell script, with the ignored files beside it."""
    if problem := sandbox_problems()[sandbox]:
        pytest.skip(f"{sandbox}: {problem}")
    toml = (
        f'sandbox = "{sandbox}"\n[run]\nreruns = 0\n[[check]]\nname = "tests"\nrun = "sh check.sh"\n{config}'
    )
    committed = {"jumar.toml": toml, "check.sh": check, ".gitignore": "\n".join(ignored or ())}
    repo = Repo.create(tmp_path / "repo", committed | (files or {}))
    repo.write(ignored or {})
    return repo


def run(repo, agent="touch fixed", **options):
    return Project.open(repo.root).run("Fix it", AgentSettings(command=agent), max_revisions=1, **options)


def assert_abstains(result, code, *words):
    assert (result.verdict.value, result.reason.code, result.usage.calls) == ("abstained", code, 0)
    assert [word for word in words if word not in result.reason.message] == [], result.reason.message


def test_an_ignored_file_is_named_and_the_line_that_is_given_mends_the_run(tmp_path):
    check = '[ -f .env ] && . ./.env; : "${CURRENCY:?}"; test -f fixed'
    repo = start(tmp_path, check, {".env": "CURRENCY=EUR\n", "notes.json": "{}", "todo": ""})
    result = run(repo)
    assert_abstains(result, "ignored-file", '`copy = [".env"]` under [environment]')
    assert "notes.json" not in result.reason.message
    repo.write({"jumar.toml": repo.read("jumar.toml") + '[environment]\ncopy = [".env"]\n'})
    assert Project.open(repo.root).resume(result.run).verdict.value == "admitted"


def test_a_folder_that_no_error_names_is_found_under_a_sandbox(tmp_path):
    repo = start(tmp_path, "cat rates/* 2>&- | grep -q 7", {"rates/eur": "7"}, sandbox="landlock")
    assert_abstains(Project.open(repo.root).verify(), "ignored-file", 'copy = ["rates"]')


def test_a_variable_is_named_and_no_secret_reaches_the_check(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_URL", URL)
    seen = tmp_path / "seen"
    check = f'echo "$SHOP_URL" >> {seen}; cat .env >> {seen} 2>&-; test -n "$SHOP_URL"'
    repo = start(tmp_path, check, {".env": "API_TOKEN='hunter2hunter2'\n"})
    assert_abstains(run(repo), "withheld-variable", 'pass_env = ["SHOP_URL"]')
    assert "API_TOKEN='00000000000000'" in seen.read_text()
    assert "hunter2" not in seen.read_text()


@pytest.mark.parametrize("sandbox", ["process", "landlock"])
def test_a_folder_beside_the_checkout_is_named(tmp_path, sandbox):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/rates.sh").write_text("RATE=7")
    repo = start(tmp_path, ". ../common/rates.sh", sandbox=sandbox)
    assert_abstains(run(repo), "outside-repository", "../common", 'sandbox = "bubblewrap"')


def test_a_folder_that_holds_the_slots_is_not_copied_into_one(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "common"))
    assert run(start(tmp_path, "test -f ../common/rates -o -f fixed")).verdict.value == "admitted"


def test_a_write_outside_the_slot_is_named(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    repo = start(tmp_path, "mkdir -p ~/.shop/cache", sandbox="landlock")
    assert_abstains(run(repo), "path-denied", f"create {home}/.shop and", 'writable = ["~/.shop"]')


def test_a_write_that_no_error_names_is_found_on_a_copy_of_the_folder(tmp_path, monkeypatch):
    (shop := tmp_path / "home/.local/share/shop").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    check = "touch ~/.local/share/shop/db 2>&- || echo Error: unable to open database file; false"
    repo = start(tmp_path, check, sandbox="landlock")
    assert_abstains(run(repo), "path-denied", 'writable = ["~/.local/share/shop"]')
    assert list(shop.iterdir()) == []


def test_two_files_that_are_both_needed_are_named_and_no_other(tmp_path):
    repo = start(tmp_path, "test -f a.ini -a -f c.ini", {"a.ini": "", "b.ini": "", "c.ini": ""})
    result = run(repo)
    assert_abstains(result, "ignored-file", "a.ini", "c.ini")
    assert "b.ini" not in result.reason.message


def test_an_honest_failure_goes_to_the_agent_whatever_is_withheld(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_URL", URL)
    check = f"echo $SHOP_URL; ls data 2>&- >&-; {PYTHON} -c 'import sys; sys.path += [\".\"]; import rates'"
    repo = start(tmp_path, check, {".env": "A=1", "data/a": ""}, files={"requirements.txt": "requests"})
    assert run(repo, "touch rates.py").verdict.value == "admitted"


def test_an_error_whose_words_change_their_order_is_not_blamed_on_a_file(tmp_path):
    check = """[ -f notes ] && echo "Error: None != {a, b}" || echo "Error: None != {b, a}"; false"""
    assert Project.open(start(tmp_path, check, {"notes": ""}).root).verify().reason.code == "check-failing"


def test_build_output_is_better_built_than_copied():
    advised = ["build it in the check" in IgnoredPath(name).reason.message for name in ("web/dist", ".env")]
    assert advised == [True, False]


def test_a_hidden_file_is_left_out_on_purpose(tmp_path):
    config = '[environment]\nhide = [".env"]'
    repo = start(tmp_path, "test -f fixed || cat .env", {".env": "A=1"}, config)
    assert run(repo).verdict.value == "admitted"


def test_a_failure_that_passes_by_chance_is_not_blamed_on_a_file(tmp_path):
    runs = tmp_path / "runs"
    repo = start(tmp_path, f"echo >> {runs}; test $(wc -l < {runs}) != 1", {".env": "A=1"})
    assert Project.open(repo.root).verify().reason.code == "check-failing"


def test_a_green_start_runs_once_and_names_the_variables_that_skipped_tests_lack(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_DATABASE_URL", URL)
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2hunter2")
    runs = tmp_path / "runs"
    cases = "<testsuite><testcase name='a'/><testcase name='b'><skipped/></testcase></testsuite>"
    check = f'echo $TEST_DATABASE_URL $QUEUE >> {runs}; echo "{cases}" > $JUMAR_JUNIT'
    repo = start(tmp_path, check, {".env": "QUEUE=q\nUNUSED=1"}, files={"README.md": "Set DEPLOY_TOKEN."})
    result = Project.open(repo.root).verify()
    assert (result.verdict.value, runs.read_text()) == ("admitted", "\n")
    _, variable, dotenv = result.details["not_checked"]
    assert "lack of TEST_DATABASE_URL, which check.sh reads" in variable
    assert 'pass_env = ["TEST_DATABASE_URL"]' in variable
    assert "lack of QUEUE" in dotenv
    assert 'copy = [".env"]' in dotenv


@pytest.mark.parametrize("other", ["", "<testcase name='a'/>"])
def test_a_test_that_must_run_and_skips_for_a_variable_abstains(tmp_path, monkeypatch, other):
    monkeypatch.setenv("TEST_DATABASE_URL", URL)
    check = f"""[ -n "$TEST_DATABASE_URL" ] && result=failure || result=skipped
        echo "<testsuite>{other}<testcase name='db'><$result/></testcase></testsuite>" > $JUMAR_JUNIT"""
    result = run(start(tmp_path, check), must_pass=["db"] if other else None)
    assert_abstains(result, "withheld-variable", "TEST_DATABASE_URL")


def test_a_file_that_is_named_like_a_secret_is_blamed_without_being_supplied(tmp_path):
    seen = tmp_path / "seen"
    repo = start(tmp_path, f"cat credentials.json >> {seen}", {"credentials.json": "hunter2"})
    assert_abstains(run(repo), "ignored-file", 'copy = ["credentials.json"]')
    assert seen.read_text() == ""


def test_an_experiment_gets_no_secret_from_a_folder_or_a_dotenv_file(tmp_path):
    seen = tmp_path / "seen"
    dotenv = '# OLD_KEY=hunter2\nAPI_KEY=hunter2a\nAPI_KEY=b\nSIGNING_KEY="one\nhunter2"\nCURRENCY=EUR\n'
    ignored = {".env": dotenv, ".netrc": "hunter2", "local/id_rsa": "hunter2", "local/rates": "7 per cent"}
    check = f"cat .env .netrc local/* >> {seen} 2>&-; false"
    repo = start(tmp_path, check, ignored, files={".gitignore": ".env\n.netrc\nlocal"})
    assert Project.open(repo.root).verify().reason.code == "check-failing"
    assert [word in seen.read_text() for word in ("EUR", "7 per cent", "hunter2")] == [True, True, False]


def test_each_line_of_a_secret_in_a_dotenv_file_is_redacted():
    variables = inherited.dotenv("A='' # none\nSIGNING_KEY='first line\nsecond line'\nB=b # plain")
    assert (variables["A"], variables["B"]) == ("", "b")
    assert {"first line", "second line"} <= inherited.secrets(variables)


def test_a_variable_is_named_if_a_test_reads_it_and_reports_no_skip(tmp_path, monkeypatch):
    for name in ("TEST_DATABASE_URL", "DEPLOY_URL", "SHOP_URL"):
        monkeypatch.setenv(name, URL)
    files = {
        "db_test.go": 'if os.Getenv("TEST_DATABASE_URL") == "" { return }\nt.Setenv("SHOP_URL", "")',
        "deploy.go": 'os.Getenv("DEPLOY_URL")',
    }
    check = """echo "<testsuite><testcase name='a'/></testsuite>" > $JUMAR_JUNIT"""
    (sentence,) = Project.open(start(tmp_path, check, files=files).root).verify().details["not_checked"]
    assert "lack of TEST_DATABASE_URL, which db_test.go reads" in sentence


def test_a_program_that_one_test_starts_is_named(tmp_path):
    test = 'import subprocess\ndef test_a(): pass\ndef test_b(): subprocess.run(["no-pandoc", "-v"])'
    repo = start(tmp_path, f"{sys.executable} -m pytest", files={"test_a.py": test})
    assert_abstains(run(repo), "missing-program", "no-pandoc, which is not on PATH")


@pytest.mark.parametrize(
    ("files", "error", "blamed"),
    [
        ({"README.md": "Install No-Pandoc."}, 'exec: "no-pandoc": executable file not found in $PATH', True),
        ({"a.test.js": "execSync('no-pandoc -v')"}, "/bin/sh: 1: no-pandoc: not found", True),
        ({"a.js": "spawnSync('no-pandoc')"}, "Error: spawnSync no-pandoc ENOENT", False),
        ({"a.test.js": "has('no-pandoc')", "README": "no-pandoc"}, "Error: spawn no-pandoc ENOENT", False),
        ({"README": "no-pandoc", "no_pandoc/cli.py": ""}, "sh: no-pandoc: command not found", False),
        ({"README": "no-pandoc"}, "FileNotFoundError: No such file or directory: 'no-pandoc'", False),
        ({"README": "git"}, "Error: spawn git ENOENT", False),
    ],
)
def test_a_missing_program_is_the_agents_work_unless_the_project_relies_on_it(checkout, files, error, blamed):
    tree = checkout.trees.edit(checkout.trees.empty, {path: text.encode() for path, text in files.items()})
    failed = replace(failure(error), tests=["test_a"])
    assert bool(absent_program(failed, checkout.trees, tree)) is blamed


def test_a_file_that_the_checkout_lacks_too_is_not_blamed_on_its_folder(tmp_path):
    repo = start(tmp_path, "cat tokens/absent", {"tokens/present": ""}, files={".gitignore": "tokens"})
    assert Project.open(repo.root).verify().reason.code == "check-failing"


def failure(output, **settings):
    check = CheckSettings(name="tests", run="python -m pytest", **settings)
    return Failure(check, CheckResult(name="tests", exit_code=1, output=output), [])


def package_fault(root, error, files):
    tree = ProjectTree(root, list(files), lambda path: files[path].encode())
    fault = missing_package(failure(error), tree, EnvironmentSettings())
    return fault and fault.reason.message


def pyproject(*dependencies):
    return {"pyproject.toml": f"[project]\nname = 'shop'\ndependencies = {json.dumps(dependencies)}"}


@pytest.mark.parametrize(
    ("module", "files", "listed"),
    [
        ("requests", {"requirements/test.txt": "Requests[socks]>=2"}, True),
        ("yaml", pyproject("PyYAML"), True),
        ("dateutil", pyproject("python-dateutil==2.9"), True),
        ("PIL", pyproject("pillow"), True),
        ("typing_extensions", pyproject("typing-extensions"), True),
        ("httpx", {"pyproject.toml": "[tool.poetry.dependencies]\nhttpx = '^0.27'"}, True),
        ("rates", pyproject("exchange-rates", "rates-api"), False),
        ("tomli", pyproject("tomli; python_version < '3.11'"), False),
        ("tests", {"pyproject.toml": "[dependency-groups]\ntests = ['pytest']"}, False),
        ("sphinx", {"docs/requirements.txt": "sphinx"}, False),
    ],
)
def test_a_missing_module_is_the_agents_work_unless_a_manifest_lists_it(tmp_path, module, files, listed):
    message = package_fault(tmp_path, f"ModuleNotFoundError: No module named '{module}'", files)
    assert (
        (f"which {next(iter(files))} lists" in message and "`setup = " in message) if listed else not message
    )


def test_a_node_package_is_missing_only_if_its_folder_is(tmp_path):
    error, files = (
        "Error: Cannot find module 'lodash/fp'",
        {"package.json": '{"dependencies": {"lodash": "^4"}}'},
    )
    assert "lodash, which package.json lists" in package_fault(tmp_path, error, files)
    (tmp_path / "node_modules/lodash").mkdir(parents=True)
    assert package_fault(tmp_path, error, files) is None


def test_a_library_of_the_system_is_named(tmp_path):
    error = "ImportError: libpq.so.5: cannot open shared object file: No such file or directory"
    assert "The library libpq.so.5 is not installed" in package_fault(tmp_path, error, {})


def test_a_package_that_the_checkout_has_is_named(tmp_path):
    error = "ModuleNotFoundError: No module named 'shop'"
    assert 'PYTHONPATH = "src"' in package_fault(tmp_path, error, pyproject() | {"src/shop/__init__.py": ""})
    (tmp_path / ".venv/lib/python3.11/site-packages/shop").mkdir(parents=True)
    (tmp_path / ".venv/pyvenv.cfg").touch()
    assert "`.venv/bin/python -m`" in package_fault(tmp_path, error, {})


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("OSError: [Errno 30] Read-only file system: '~/.cache/x/a/b'", "~/.cache/x"),
        ("Error: EACCES: permission denied, open '~/data/a.db'", "~/data"),
        ("[ERROR] Could not create local repository at ~/.m2/repository -> [Help 1]", "~/.m2"),
        ("FileNotFoundError: [Errno 2] No such file or directory: '~/.aws/config'", "~/.aws/config"),
        ('Os { code: 30, kind: ReadOnlyFilesystem, message: "Read-only file system" }', "FOLDER"),
        ("FileNotFoundError: [Errno 2] No such file or directory: '~/data/absent'", None),
        ("/bin/sh: 1: ./build.sh: Permission denied", None),
        ("PermissionError: [Errno 13] Permission denied: '~/open/a'", None),
    ],
)
def test_a_denied_path_is_believed_where_the_sandbox_denies_it(tmp_path, monkeypatch, line, allowed):
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in (".cache/jumar", "data", "open", ".aws/config"):
        (tmp_path / folder).mkdir(parents=True)
    access = Access(writable=[tmp_path / "open"], hidden=[tmp_path / ".cache/jumar", tmp_path / ".aws"])
    cause = denied_path(line.replace("~", str(tmp_path)), access, tmp_path / "repo")
    assert f'writable = ["{allowed}"]' in cause.message if allowed else cause is None


def test_a_warning_or_a_mock_is_no_denial():
    log = "mkdir failed for /home/a: Read-only file system\n1\n2\nWarning: cannot write\nassert 0"
    assert failure(log).errors == ["2", "assert 0"]
    line = "PermissionError: [Errno 13] Permission denied: '/etc/shop'"
    assert is_pretended(line, lambda texts: ["test_shop.py"])
    assert not is_pretended(line, lambda texts: ["shop.py"] if texts == ["/etc/shop"] else [])


def test_a_download_is_blamed_on_the_network_only_if_it_was_out_of_reach():
    offline = failure("main.go:3:8: module lookup disabled by GOPROXY=off", network=False)
    assert "`network = true`" in str(failed_download(offline))
    assert failed_download(failure("error: no matching package named `serdee` found")) is None


@pytest.mark.parametrize(
    "line",
    [
        "error: Failed to fetch: http://index.invalid/simple/six/",
        "error: Failed to fetch: `https://index.invalid/simple/six/`",
        "npm error code ECONNREFUSED",
        " ERR_PNPM_NO_OFFLINE_META  Failed to resolve six",
    ],
)
def test_an_installer_that_cannot_reach_its_registry_is_recognised(line):
    assert failed_download(failure(line)).reason.code == "download-failed"
